// The picture with its mask, which Leaflet zooms and pans. One unit of its map is one pixel.

import { $, element, percent, slide } from "./dom.js";
import { BACKGROUND, PAINTS } from "./mask.js";

const PIXELS = L.extend({}, L.CRS.Simple, { transformation: new L.Transformation(1, 0, 1, 0) });
const NOWHERE = L.latLngBounds([0, 0], [0, 0]);
const MARGIN = 12; // Screen pixels around a picture that is fitted.
const COMFORTABLE_LEVEL = 0.6;
const PREVIEW_COLOURS = { add: [255, 255, 255], remove: [255, 70, 70] };
const PREVIEW_OPACITY = 0.3;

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
    wheelPxPerZoomLevel: 200,
    wheelDebounceTime: 15,
    zoomAnimation: false,
    inertia: false,
    attributionControl: false,
    zoomControl: false,
    doubleClickZoom: false,
    boxZoom: false,
    keyboard: false,
  });
  // Despite its name, this overlay places any element.
  #picture = L.svgOverlay(element("canvas"), NOWHERE, { className: "picture", pane: "tilePane" });
  #overlay = this.#sheet("mask");
  #preview = this.#sheet("mask preview");
  #ring = L.circle([0, 0], { radius: 1, className: "outline", interactive: false });
  #box = L.rectangle(NOWHERE, { className: "outline", interactive: false, dashArray: "5" });
  #image = null;
  #mask = null;
  #previewed = {};
  #isFitted = true;

  constructor() {
    this.map.on("zoomstart dragstart", () => (this.#isFitted = false));
    this.map.on("resize", () => this.#isFitted && this.fit());
    this.map.on("move resize", () => this.#moved());
    this.#picture.addTo(this.map);
    $("brightness").addEventListener("input", () => this.#drawPicture());
    $("opacity").addEventListener("input", () => this.drawMask());
  }

  /** Show another frame. The zoom stays if `keepZoom`, to follow one detail through the video. */
  show(image, mask, keepZoom) {
    const isFirst = !this.#image;
    const isResized = mask.width !== this.#mask?.width || mask.height !== this.#mask?.height;
    this.#image = image;
    this.#mask = mask;
    this.#previewed = {};
    Object.assign(this.#picture.getElement(), { width: mask.width, height: mask.height });
    this.#picture.setBounds(this.#bounds);
    if (isResized || !keepZoom) this.fit();
    if (isFirst) slide($("brightness"), suitableBrightness(image));
    else this.#drawPicture();
    this.#moved();
  }

  showMask(mask) {
    this.#mask = mask;
    this.drawMask();
  }

  fit() {
    if (!this.#mask) return;
    this.map.fitBounds(this.#bounds, { padding: [MARGIN, MARGIN], animate: false });
    this.#isFitted = true;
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

  /** Show the pixels that a click would add or remove, or with no region nothing. */
  showPreview(region, kind) {
    if (region === this.#previewed.region && kind === this.#previewed.kind) return;
    this.#previewed = { region, kind };
    this.#drawPreview();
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

  /** A canvas that covers the screen, not the picture, so that outlines stay thin at any zoom. */
  #sheet(className) {
    const canvas = element("canvas", { className: `leaflet-image-layer ${className}` });
    return this.map.getPane("overlayPane").appendChild(canvas);
  }

  #moved() {
    $("scale").value = percent(this.scale);
    const { x: width, y: height } = this.map.getSize();
    for (const canvas of [this.#overlay, this.#preview]) {
      if (canvas.width !== width || canvas.height !== height)
        Object.assign(canvas, { width, height });
      L.DomUtil.setPosition(canvas, this.map.containerPointToLayerPoint([0, 0]));
    }
    this.drawMask();
    this.#drawPreview();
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

  #drawPreview() {
    const { region, kind } = this.#previewed;
    this.#preview.hidden = !region;
    if (!region) return;
    const colours = new Map([[1, PREVIEW_COLOURS[kind]]]);
    this.#draw(this.#preview, region, region.area, colours, PREVIEW_OPACITY);
  }

  /** Tint each value in an area of the mask, with a solid line where it meets another value. */
  #draw(canvas, mask, area, colours, opacity) {
    const isAll = String(area) === String(mask.area);
    const context = canvas.getContext("2d");
    if (isAll) context.clearRect(0, 0, canvas.width, canvas.height);
    const [origin, scale] = [this.map.latLngToContainerPoint([0, 0]), this.scale];
    const columns = samples(area[0], area[2], origin.x, scale, canvas.width, mask.width);
    const rows = samples(area[1], area[3], origin.y, scale, canvas.height, mask.height);
    if (columns.count <= 0 || rows.count <= 0) return;
    const [tints, lines] = [new Uint32Array(256), new Uint32Array(256)];
    lines[BACKGROUND] = packed([0, 0, 0], 0.45); // A dark rim shows an outline on bright tissue.
    for (const [value, colour] of colours) {
      tints[value] = packed(colour, opacity);
      lines[value] = packed(colour, 1);
    }
    const image = new ImageData(columns.count, rows.count);
    const pixels = new Uint32Array(image.data.buffer);
    const [{ values }, across] = [mask, columns.at];
    for (let y = 0, out = 0; y < rows.count; y++) {
      const [above, row, below] = [0, 1, 2].map((step) => rows.at[y + step] * mask.width);
      for (let x = 0; x < columns.count; x++, out++) {
        const column = across[x + 1];
        const value = values[row + column];
        const isEdge =
          values[row + across[x]] !== value ||
          values[row + across[x + 2]] !== value ||
          values[above + column] !== value ||
          values[below + column] !== value;
        pixels[out] = isEdge ? lines[value] : tints[value];
      }
    }
    context.putImageData(image, columns.first, rows.first);
  }
}

/**
 * Along one axis, find the screen pixels that show the mask's pixels `from` to `to`. `at` holds
 * the mask's pixel under each of them, and under one more at either end.
 */
function samples(from, to, origin, scale, onScreen, inMask) {
  const first = Math.max(Math.floor(origin + from * scale) - 1, origin, 0);
  const end = Math.round(origin + inMask * scale);
  const count = Math.min(Math.ceil(origin + to * scale) + 1, end, onScreen) - first;
  const at = Int32Array.from({ length: count + 2 }, (_, step) => {
    return Math.min(Math.max((first + step - 0.5 - origin) / scale, 0), inMask - 1);
  });
  return { first, count, at };
}

/** The setting that lifts the bright tenth of a dark picture to a level that is easy to work on. */
function suitableBrightness(image) {
  const context = new OffscreenCanvas(32, 32).getContext("2d");
  context.drawImage(image, 0, 0, 32, 32);
  const levels = context
    .getImageData(0, 0, 32, 32)
    .data.filter((_, at) => at % 4 < 3)
    .sort();
  const bright = (levels[Math.floor(0.9 * levels.length)] + 1) / 257;
  return Math.min(Math.max(Math.log2(Math.log(bright) / Math.log(COMFORTABLE_LEVEL)), 0), 1);
}
