// What the pointer does on the picture: SAM's clicks and boxes, the brush, and the eraser.

import { $, all, element, nudge, toast } from "./dom.js";
import { BACKGROUND, INSTRUMENT, Mask, PAINTS } from "./mask.js";
import { ask } from "./server.js";

const OPPOSITES = { add: "remove", remove: "add", brush: "eraser", eraser: "brush" };
const IGNORED = PAINTS.at(-1).value;
const SMALLEST_BOX = 8; // Screen pixels. A shorter drag is a click.
const LEFT_BUTTON = 0;
const RIGHT_BUTTON = 2;

const isClickTool = (tool) => tool === "add" || tool === "remove";
const takesAway = (tool) => tool === "remove" || tool === "eraser";

export class Tools {
  #editor;
  #view;
  #chosen = "add";
  #paint = INSTRUMENT;
  #extent = "auto";
  /** Whether painting, and whether taking away, is limited. Each has its own tick. */
  #limits = { false: false, true: false };
  #isShifted = false;
  #isPanning = false;
  /** The pixel under the pointer, or null if that is off the picture's stage. */
  #pointer = null;
  /** The drag in progress: its tool, and where it began and last was. */
  #drag = null;
  /** SAM's last answer, with the question that it answers. */
  #answer = null;
  #isAsking = false;
  #clicks = Promise.resolve();

  constructor(editor, view) {
    this.#editor = editor;
    this.#view = view;
    const map = $("map");
    // Caught on the way down, so that Leaflet does not also take a stroke for a pan.
    $("stage").addEventListener(
      "pointerdown",
      (e) => map.contains(e.target) && this.#down(e),
      true,
    );
    map.addEventListener("pointermove", (event) => this.#move(event));
    map.addEventListener("pointerup", () => this.#up());
    map.addEventListener("pointercancel", () => this.#up());
    map.addEventListener("pointerleave", () => this.#hover(null));
    map.addEventListener("contextmenu", (event) => event.preventDefault());
    addEventListener("pagehide", () => editor.commit("brush"));
    editor.addEventListener("update", () => this.#render());

    PAINTS.forEach(({ name, value, colour }, number) => {
      const swatch = element("i");
      swatch.style.background = `rgb(${colour})`;
      const button = element("button", { value }, swatch, name, element("kbd", {}, number + 1));
      button.addEventListener("click", () => this.choosePaint(number));
      $("paints").append(button);
    });
    for (const button of all("#extents button")) {
      button.addEventListener("click", () => this.#chooseExtent(button.value));
    }
    $("size").addEventListener("input", () => this.#render());
    $("limit").addEventListener("change", () => this.toggleLimit());
  }

  choose(tool) {
    const { whyNot } = this.#editor.state.clicks;
    if (isClickTool(tool) && whyNot) return toast(`Clicks are off: ${whyNot}`);
    this.#chosen = tool;
    this.#render();
  }

  choosePaint(number) {
    this.#paint = PAINTS[number].value;
    this.#render();
  }

  toggleLimit() {
    this.#limits[takesAway(this.#tool)] = !this.#limits[takesAway(this.#tool)];
    this.#render();
  }

  /** Make the brush, or what a click selects, larger or smaller. */
  resize(steps) {
    if (!isClickTool(this.#tool)) return nudge($("size"), steps);
    const extents = all("#extents button").map((button) => button.value);
    this.#chooseExtent(extents.at((extents.indexOf(this.#extent) + steps) % extents.length));
  }

  holdShift(isHeld) {
    this.#isShifted = isHeld;
    this.#render();
  }

  holdPan(isHeld) {
    this.#isPanning = $("stage").classList.toggle("panning", isHeld);
    this.#render();
  }

  get #tool() {
    const lacksSam = isClickTool(this.#chosen) && this.#editor.state.clicks.whyNot;
    return lacksSam ? "brush" : this.#chosen;
  }

  /** The tool as the next press of the left button would use it. */
  get #active() {
    return this.#drag?.tool ?? (this.#isShifted ? OPPOSITES[this.#tool] : this.#tool);
  }

  get #radius() {
    return 2 ** $("size").valueAsNumber / 2;
  }

  get #canClick() {
    const { state, place, isEditable } = this.#editor;
    return isEditable && state.place === place && state.clicks.ready;
  }

  /** Return what a tool makes of a pixel's value. */
  #rule(tool) {
    const [paint, isLimited] = [this.#paint, this.#limits[takesAway(tool)]];
    if (takesAway(tool)) return (old) => (isLimited && old !== paint ? old : BACKGROUND);
    if (isLimited) return (old) => (old === BACKGROUND ? old : paint);
    // A click on the jaws often selects the whole instrument, whose other parts must stay.
    const keepsParts = paint === INSTRUMENT || (tool === "add" && paint !== IGNORED);
    return (old) => (keepsParts && old !== BACKGROUND && old !== IGNORED ? old : paint);
  }

  #chooseExtent(extent) {
    this.#extent = extent;
    this.#render();
  }

  #down(event) {
    if (this.#isPanning || ![LEFT_BUTTON, RIGHT_BUTTON].includes(event.button)) return;
    event.preventDefault();
    event.stopPropagation();
    document.activeElement.blur();
    if (!this.#editor.isEditable || this.#drag) return;
    $("map").setPointerCapture(event.pointerId);
    const isOpposite = event.shiftKey || event.button === RIGHT_BUTTON;
    const [tool, from] = [
      isOpposite ? OPPOSITES[this.#tool] : this.#tool,
      this.#view.pointOf(event),
    ];
    this.#drag = { tool, from, to: from, frame: this.#editor.frame };
    this.#editor.isTouched = true;
    if (!isClickTool(tool)) this.#editor.begin();
    this.#move(event);
  }

  #move(event) {
    const drag = this.#drag;
    const { place, isChanging } = this.#editor;
    // A key may have turned the page in the middle of the drag.
    if (drag && !(isClickTool(drag.tool) ? place === drag.frame.place : isChanging))
      this.#drag = null;
    const between = event.getCoalescedEvents();
    for (const each of this.#drag ? [...between, event] : []) {
      const to = this.#view.pointOf(each);
      if (!isClickTool(drag.tool)) {
        const rule = this.#rule(drag.tool);
        this.#view.drawMask(drag.frame.mask.stroke(drag.to, to, this.#radius, rule));
      }
      drag.to = to;
    }
    this.#isShifted = event.shiftKey;
    this.#hover(this.#view.pointOf(event));
  }

  #up() {
    const [drag, question] = [this.#drag, this.#question()];
    this.#drag = null;
    if (drag && !isClickTool(drag.tool)) this.#editor.commit("brush");
    else if (drag && !this.#canClick)
      toast("SAM is still preparing this frame. The brush is ready.");
    else if (drag && question) {
      const rule = this.#rule(drag.tool);
      this.#clicks = this.#clicks.then(() => this.#click(question, rule));
    }
    this.#hover(this.#pointer);
  }

  async #click(question, rule) {
    const shown = this.#answer?.key === JSON.stringify(question) ? this.#answer : null;
    const region = (shown ?? (await this.#select(question)))?.region;
    if (!region || question.place !== this.#editor.place) return;
    if (!this.#editor.change("click", (mask) => mask.fill(region, rule))) {
      toast("That changed nothing. Press S to select more or less, or drag a box.");
    }
  }

  /** What to ask SAM for the pointer as it is now, or null if there is nothing to ask. */
  #question() {
    if (!isClickTool(this.#active) || !this.#pointer || this.#isPanning || !this.#canClick) {
      return null;
    }
    const { place, width, height } = this.#editor.frame;
    const [x, y] = this.#drag?.from ?? this.#pointer;
    const points = this.#boxCorners() ?? [[x, y]];
    if (points.length === 1 && (x < 0 || y < 0 || x >= width || y >= height)) return null;
    return { place, points, extent: this.#extent, view: this.#view.visible };
  }

  #boxCorners() {
    if (!this.#drag || !isClickTool(this.#drag.tool)) return null;
    const { from, to } = this.#drag;
    if (Math.hypot(to[0] - from[0], to[1] - from[1]) * this.#view.scale < SMALLEST_BOX) return null;
    return [Math.min, Math.max].map((pick) => [pick(from[0], to[0]), pick(from[1], to[1])]);
  }

  async #select(question) {
    const { width, height } = this.#editor.frame;
    const answer = await ask("region", question).catch(() => null);
    const key = JSON.stringify(question);
    return answer && { key, place: question.place, region: new Mask(width, height, answer.runs) };
  }

  #hover(point) {
    this.#pointer = point;
    const hasRing = point && !isClickTool(this.#active) && !this.#isPanning;
    this.#view.showRing(hasRing ? point : null, this.#radius);
    this.#view.showBox(this.#boxCorners());
    this.#preview();
  }

  /** Keep one question in flight, and then ask about wherever the pointer has got to. */
  async #preview() {
    const question = this.#question();
    if (!question || this.#answer?.place !== question.place) this.#answer = null;
    this.#view.showPreview(this.#answer?.region, this.#active);
    if (!question || this.#isAsking || this.#answer?.key === JSON.stringify(question)) return;
    this.#isAsking = true;
    this.#answer = await this.#select(question);
    this.#isAsking = false;
    if (this.#answer) this.#preview();
  }

  #render() {
    const { state, frame } = this.#editor;
    const tool = this.#tool;
    for (const button of all(".tools button")) {
      button.ariaPressed = button.dataset.command === tool;
      button.disabled = isClickTool(button.dataset.command) && Boolean(state.clicks.whyNot);
    }
    for (const each of all("#paints button")) each.ariaPressed = Number(each.value) === this.#paint;
    for (const each of all("#extents button")) each.ariaPressed = each.value === this.#extent;
    $("click-options").hidden = !isClickTool(tool);
    $("brush-options").hidden = isClickTool(tool);
    if (frame && !$("size").dataset.isSet) {
      $("size").value = Math.log2(frame.width / 64);
      $("size").dataset.isSet = true;
    }
    $("size-text").value = `${Math.round(2 * this.#radius)} px`;
    const paint = PAINTS.find(({ value }) => value === this.#paint).name;
    $("limit").checked = this.#limits[takesAway(tool)];
    $("limit-text").textContent = takesAway(tool)
      ? `Erase only “${paint}”`
      : "Only inside the mask";
    const isWaiting = isClickTool(tool) && !this.#canClick;
    $("hint").classList.toggle("busy", isWaiting);
    $("hint").textContent = isWaiting
      ? "SAM is preparing this frame. The brush is ready: press B."
      : `${this.#hint(tool)}  ·  Scroll to zoom  ·  Space and drag to pan`;
    this.#hover(this.#pointer);
  }

  #hint(tool) {
    if (isClickTool(tool)) {
      const opposite = `Right-click to ${OPPOSITES[tool]}`;
      return `Click or drag a box to ${tool}  ·  ${opposite}  ·  S for more or less`;
    }
    const [does, opposite] = tool === "brush" ? ["paint", "erase"] : ["erase", "paint"];
    const lack = this.#editor.state.clicks.whyNot ? "Clicks are off: press A to see why  ·  " : "";
    return `${lack}Drag to ${does}  ·  Right-drag to ${opposite}`;
  }
}
