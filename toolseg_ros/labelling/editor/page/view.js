// The picture with its mask, which Leaflet zooms and pans. One unit of its map is one pixel.

import { $, percent, slide } from "./dom.js";
import { PAINTS } from "./mask.js";

const PIXELS = L.extend({}, L.CRS.Simple, { transformation: new L.Transformation(1, 0, 1, 0) });
const MARGIN = 12; // Screen pixels around a picture that is fitted.
const COMFORTABLE_GREY = 0.3;
const PREVIEW_COLOURS = { add: [255, 255, 255], remove: [255, 70, 70] };

const toMap = ([x, y]) => L.latLng(y, x);
const packed = ([r, g, b], opacity) => (Math.round(255 * opacity) << 24) | (b << 16) | (g << 8) | r;

export class View {
  map = L.map("map", {
    crs: PIXELS,
    center: [0, 0],
    zoom: 0,
    minZoom: -5,
    maxZoom: 5,
    zoomSnap: 0,
    zoomDelta: 0.5,
    wheelPxPerZoomLevel: 110,
    wheelDebounceTime: 15,
    zoomAnimation: false,
    inertia: false,
    attributionControl: false,
    zoomControl: false,
    doubleClickZoom: false,
    boxZoom: false,
    keyboard: false,
  });
  #picture = this.#layer("picture");
  #overlay = this.#layer("mask");
  #preview = this.#layer("mask preview");
  #ring = L.circle([0, 0], { radius: 1, className: "outline", interactive: false });
  #box = L.rectangle([[0, 0], [0, 0]], { className: "outline", interactive: false, dashArray: "5" });
  #image = null;
  #mask = null;
  #lineWidth = 1;
  #isFitted = true;

  constructor() {
    this.map.on("zoomstart dragstart", () => (this.#isFitted = false));
    this.map.on("resize", () => this.#isFitted && this.fit());
    this.map.on("zoomend", () => this.#zoomed());
    $("brightness").addEventListener("input", () => this.#drawPicture());
    $("opacity").addEventListener("input", () => this.drawMask());
  }

  /** Show another frame. The zoom stays if `keepZoom`, to follow one detail through the video. */
  show(image, mask, keepZoom) {
    const isFirst = !this.#image;
    const isResized = mask.width !== this.#mask?.width || mask.height !== this.#mask?.height;
    this.#image = image;
    this.#mask = mask;
    for (const layer of isResized ? [this.#picture, this.#overlay, this.#preview] : []) {
      Object.assign(layer.getElement(), { width: mask.width, height: mask.height });
      layer.setBounds(this.#bounds);
    }
    if (isResized || !keepZoom) this.fit();
    if (isFirst) slide($("brightness"), suitableBrightness(image));
    else this.#drawPicture();
    this.showMask(mask);
    this.showPreview(null);
  }

  showMask(mask) {
    this.#mask = mask;
    this.drawMask();
  }

  fit() {
    if (!this.#mask) return;
    this.map.fitBounds(this.#bounds, { padding: [MARGIN, MARGIN], animate: false });
    this.#isFitted = true;
    this.#zoomed();
  }

  /** The pixel under a pointer event, as [x, y]. */
  pointOf(event) {
    const { lng, lat } = this.map.mouseEventToLatLng(event);
    return [lng, lat];
  }

  get scale() {
    return 2 ** this.map.getZoom();
  }

  /** What is on the screen, as shares of the picture: [left, top, right, bottom]. */
  get visible() {
    if (!this.#mask) return [0, 0, 1, 1];
    const { width, height } = this.#mask;
    const seen = this.map.getBounds();
    const edges = [
      seen.getWest() / width,
      seen.getSouth() / height,
      seen.getEast() / width,
      seen.getNorth() / height,
    ];
    return edges.map((edge) => Math.min(Math.max(edge, 0), 1));
  }

  drawMask(area = this.#mask?.area) {
    if (!area) return;
    const colours = new Map(PAINTS.map((paint) => [paint.value, paint.colour]));
    this.#draw(this.#overlay, this.#mask, area, colours, $("opacity").valueAsNumber);
  }

  /** Show the pixels that a click would add or remove, or with null nothing. */
  showPreview(region, kind) {
    this.#preview.getElement().hidden = !region;
    if (!region) return;
    this.#draw(this.#preview, region, region.area, new Map([[1, PREVIEW_COLOURS[kind]]]), 0.4);
  }

  showRing(centre, radius) {
    if (centre) this.#ring.setLatLng(toMap(centre)).setRadius(radius).addTo(this.map);
    else this.#ring.remove();
  }

  showBox(corners) {
    if (corners) this.#box.setBounds(corners.map(toMap)).addTo(this.map);
    else this.#box.remove();
  }

  get #bounds() {
    return L.latLngBounds([0, 0], [this.#mask.height, this.#mask.width]);
  }

  #layer(className) {
    // Despite its name, this overlay places any element.
    const canvas = document.createElement("canvas");
    return L.svgOverlay(canvas, [[0, 0], [1, 1]], { className }).addTo(this.map);
  }

  #zoomed() {
    $("scale").value = percent(this.scale);
    const lineWidth = Math.max(Math.round(1.2 / this.scale), 1);
    if (lineWidth === this.#lineWidth) return;
    this.#lineWidth = lineWidth;
    this.drawMask();
  }

  /** Brighten by a gamma curve, which lifts dark jaws and does not burn out bright steel. */
  #drawPicture() {
    if (!this.#image) return;
    const { width, height } = this.#mask;
    const context = this.#picture.getElement().getContext("2d", { willReadFrequently: true });
    context.drawImage(this.#image, 0, 0);
    const gamma = 2 ** -$("brightness").valueAsNumber;
    if (gamma === 1) return;
    const curve = Uint8ClampedArray.from({ length: 256 }, (_, n) => 255 * (n / 255) ** gamma);
    const pixels = context.getImageData(0, 0, width, height);
    const { data } = pixels;
    for (let at = 0; at < data.length; at++) data[at] = curve[data[at]];
    context.putImageData(pixels, 0, 0);
  }

  /** Tint each value in its colour, with a solid line where it meets another value. */
  #draw(layer, mask, changed, colours, opacity) {
    const { values, width, height } = mask;
    const line = this.#lineWidth;
    const [left, top, right, bottom] = mask.grown(changed, line);
    if (left >= right || top >= bottom) return;
    const [tints, lines] = [new Uint32Array(256), new Uint32Array(256)];
    for (const [value, colour] of colours) {
      tints[value] = packed(colour, opacity);
      lines[value] = packed(colour, Math.max(opacity, 0.9));
    }
    const image = new ImageData(right - left, bottom - top);
    const pixels = new Uint32Array(image.data.buffer);
    for (let y = top, out = 0; y < bottom; y++) {
      for (let x = left, at = y * width + left; x < right; x++, at++, out++) {
        const value = values[at];
        if (!value) continue;
        const isEdge =
          (x >= line && values[at - line] !== value) ||
          (x < width - line && values[at + line] !== value) ||
          (y >= line && values[at - line * width] !== value) ||
          (y < height - line && values[at + line * width] !== value);
        pixels[out] = isEdge ? lines[value] : tints[value];
      }
    }
    layer.getElement().getContext("2d").putImageData(image, left, top);
  }
}

/** The setting that brings a dark picture's mean to a grey that is easy to work on. */
function suitableBrightness(image) {
  const context = new OffscreenCanvas(32, 32).getContext("2d");
  context.drawImage(image, 0, 0, 32, 32);
  const greens = context.getImageData(0, 0, 32, 32).data.filter((_, at) => at % 4 === 1);
  const mean = greens.reduce((sum, green) => sum + green, 1) / (255 * greens.length + 2);
  return Math.min(Math.max(Math.log2(Math.log(mean) / Math.log(COMFORTABLE_GREY)), 0), 1);
}
