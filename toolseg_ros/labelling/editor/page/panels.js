// What surrounds the picture: the list of frames, the timeline, and where things stand.

import { $, all, element, percent } from "./dom.js";
import { loadImage } from "./server.js";

const STATUSES = {
  quick: ["Quick draft", "A better one is on its way"],
  draft: ["Draft", "Correct it or accept it, and it becomes a label"],
  model: ["Model-labelled"],
  flagged: ["Flagged"],
  rejected: ["Rejected", "Accept it to use it again"],
  clicked: ["Clicked", "Model-labelled until you accept it"],
  corrected: ["Corrected", "Saved as your label"],
  accepted: ["Accepted", "Saved as a draft that you checked"],
  labelled: ["Labelled"],
};

export class Panels {
  #editor;
  /** The list's buttons, by place. */
  #cards = new Map();
  #isLoadingThumbnail = false;
  #current = null;

  constructor(editor) {
    this.#editor = editor;
    editor.addEventListener("update", () => this.#render());
    $("list").addEventListener("scroll", () => this.#loadThumbnail());
    $("seek").addEventListener("input", () => editor.open($("seek").valueAsNumber, true));
    $("number").addEventListener("change", () => {
      const place = Math.round($("number").valueAsNumber) - editor.state.first;
      $("number").blur();
      editor.open(Number.isNaN(place) ? editor.place : place);
    });
  }

  #render() {
    const { state, outbox, isLoading, isEditable, canUndo, canRedo } = this.#editor;
    document.title = `${state.recording} · toolseg`;
    $("recording").textContent = state.recording;
    const saving = outbox.failure ? "Not saved yet" : "Saving…";
    $("saved").textContent = outbox.isEmpty ? "All changes saved" : saving;
    $("saved").title = state.store;
    $("saved").classList.toggle("error", Boolean(outbox.failure));
    $("stage").ariaBusy = isLoading;
    const enabled = { undo: canUndo, redo: canRedo, accept: isEditable || isLoading };
    for (const button of all("[data-command]")) {
      if (button.dataset.command in enabled) button.disabled = !enabled[button.dataset.command];
    }
    this.#renderStatus();
    this.#renderObstacle();
    this.#renderList();
    this.#renderTimeline();
  }

  #renderStatus() {
    const { frame } = this.#editor;
    if (!frame) return;
    const [name, note = frame.origin] = STATUSES[frame.status];
    $("status").dataset.status = frame.status;
    $("status").title = frame.name;
    const className = frame.status === "quick" ? "busy" : "dot";
    $("status").replaceChildren(
      element("strong", { className }, name),
      element("span", { className: "note" }, note),
    );
  }

  #renderObstacle() {
    const { state, outbox, fault, isConnected } = this.#editor;
    const kept = "Your work is kept.";
    const [, title, text] =
      [
        [
          !isConnected,
          "The editor is not answering",
          `${kept} This page continues when the connection is back. If toolseg label edit has ` +
            "stopped, run it again and open the new address in this browser.",
        ],
        [
          outbox.failure?.reason,
          "Waiting to save",
          `${kept} Trying again: ${outbox.failure?.reason}`,
        ],
        [state.refusal, "These labels belong to another recording", state.refusal],
        [fault, "This frame cannot be shown", fault],
      ].find(([applies]) => applies) ?? [];
    $("obstacle").hidden = !title;
    $("obstacle").querySelector("h3").textContent = title;
    $("obstacle").querySelector("p").textContent = text;
  }

  #renderList() {
    const { state, place } = this.#editor;
    const done = state.list.filter((item) => item.done).length;
    $("tally").value = state.list.length ? `${done}/${state.list.length}` : "";
    $("done").value = done / (state.list.length || 1);
    $("problem").textContent = state.refusal ? "" : state.problem;
    $("more").hidden = state.choosing !== null;
    $("choosing").hidden = state.choosing === null;
    $("choosing").textContent = `Choosing frames: ${percent(state.choosing)}`;
    state.list.forEach((item, number) => {
      const card = this.#cards.get(item.place) ?? this.#addCard(item.place, number);
      card.dataset.status = item.status ?? "draft";
      card.ariaCurrent = item.place === place;
      card.lastChild.textContent = STATUSES[card.dataset.status][0];
    });
    const current = this.#cards.get(place);
    if (current !== this.#current) current?.scrollIntoView({ block: "nearest" });
    this.#current = current;
    this.#loadThumbnail();
  }

  #addCard(place, number) {
    const card = element(
      "button",
      { value: place, onclick: () => this.#editor.open(place) },
      element("span", { className: "thumbnail" }),
      element("span", {}, this.#editor.state.first + place),
      element("span", { className: "dot" }),
    );
    $("list").insertBefore(element("li", {}, card), $("list").children[number] ?? null);
    this.#cards.set(place, card);
    return card;
  }

  /** One at a time, and only those in sight: each may cost the server a seek in a long video. */
  async #loadThumbnail() {
    if (this.#isLoadingThumbnail || this.#editor.isLoading) return;
    const sight = $("list").getBoundingClientRect();
    const stale = this.#editor.state.list.find(({ place, revision }) => {
      const card = this.#cards.get(place);
      if (card.dataset.revision === revision) return false;
      const { top, bottom } = card.getBoundingClientRect();
      return bottom > sight.top && top < sight.bottom;
    });
    if (!stale) return;
    const card = this.#cards.get(stale.place);
    card.dataset.revision = stale.revision;
    this.#isLoadingThumbnail = true;
    const path = `frames/${stale.place}/thumbnail?${stale.revision}`;
    const image = await loadImage(path).catch(() => null);
    if (image) card.firstChild.replaceChildren(Object.assign(image, { alt: "Frame" }));
    this.#isLoadingThumbnail = false;
    this.#loadThumbnail();
  }

  #renderTimeline() {
    const { state, place } = this.#editor;
    Object.assign($("seek"), { max: state.count - 1, value: place });
    if (document.activeElement !== $("number")) $("number").value = state.first + place;
    $("last").textContent = state.first + state.count - 1;

    const canvas = $("marks");
    const [width, height] = [canvas.clientWidth, canvas.clientHeight];
    Object.assign(canvas, { width: width * devicePixelRatio, height: height * devicePixelRatio });
    const context = canvas.getContext("2d");
    context.scale(devicePixelRatio, devicePixelRatio);
    const bar = (colour, left, length, thickness) => {
      context.fillStyle = colour;
      context.fillRect(left, (height - thickness) / 2, length, thickness);
    };
    bar("#22262e", 0, width, 4);
    bar("#3a414d", 0, (width * state.reachable) / state.count, 4);
    const listed = state.list.map((item) => [item.place, item.status ?? "draft"]);
    const colours = {};
    for (const [marks, thickness] of [
      [state.marks, 8],
      [listed, 16],
    ]) {
      for (const [at, status] of marks) {
        colours[status] ??= colourOf(status, canvas);
        bar(colours[status], Math.round(((width - 2) * at) / (state.count - 1 || 1)), 2, thickness);
      }
    }
  }
}

/** Ask the style sheet, which is the one place that gives each status its colour. */
function colourOf(status, probe) {
  probe.dataset.status = status;
  return getComputedStyle(probe).getPropertyValue("--status");
}
