// The Train window: starting a run, its progress, and then the verdict with before and after.

import { $, all, element, percent } from "./dom.js";
import { ask } from "./server.js";

export class Training {
  #editor;
  /** The model whose result is drawn, and the one that "Train again" has put aside. */
  #shown = null;
  #dismissed = null;

  constructor(editor) {
    this.#editor = editor;
    editor.addEventListener("update", () => this.#render());
    $("start").addEventListener("click", async () => {
      if (!$("minutes").reportValidity()) return;
      await editor.outbox.sent();
      await ask("training", { minutes: $("minutes").valueAsNumber });
      editor.poll();
    });
    $("stop").addEventListener("click", () => ask("training", {}, "DELETE"));
    $("again").addEventListener("click", () => {
      this.#dismissed = this.#shown;
      this.#render();
    });
    $("copy").addEventListener("click", async () => {
      await navigator.clipboard.writeText($("launch").textContent);
      $("copy").textContent = "Copied";
    });
  }

  open() {
    $("copy").textContent = "Copy";
    $("training").showModal();
  }

  #render() {
    const { training, labels } = this.#editor.state;
    const isDismissed = training.phase === "finished" && training.model === this.#dismissed;
    const phase = isDismissed ? "idle" : training.phase;
    for (const part of all("[data-phase]")) part.hidden = part.dataset.phase !== phase;
    $("training").classList.toggle("wide", phase === "finished");
    $("training-title").textContent = phase === "finished" ? "The result" : "Train a model";
    $("train-button").textContent = {
      idle: training.reason ? "Training failed" : "Train a model",
      running: `Training: ${percent(training.share)}`,
      finished: "See the result",
    }[phase];
    $("train-button").classList.toggle("primary", phase === "finished");

    if (phase === "idle") {
      const own = labels === 1 ? "your one label" : `your ${labels} labels`;
      const others = "frames that the slow, accurate model labels";
      $("train-labels").textContent = labels
        ? `The starter model learns from ${own}, and from ${others}.`
        : `You have no labels yet. The starter model can still learn from ${others}.`;
      $("train-out").textContent = training.out;
      $("train-error").textContent = training.reason ? `Training failed: ${training.reason}` : "";
    } else if (phase === "running") {
      $("train-stage").textContent = training.stage;
      $("train-share").value = percent(training.share);
      $("train-progress").value = training.share;
    } else if (training.model !== this.#shown) {
      this.#showResult(training);
    }
  }

  #showResult({ model, outcome, headline, details, launch, frames }) {
    this.#shown = model;
    $("verdict").dataset.outcome = outcome;
    $("headline").textContent = headline;
    $("details").replaceChildren(...details.map((line) => element("li", {}, line)));
    $("launch").textContent = launch;
    $("model").textContent = model;
    const run = Date.now(); // The browser would show an earlier run's picture of the same address.
    const pairs = frames.map((caption, number) => {
      const sides = ["before", "after"].map((side) =>
        element("img", { src: `training/${number}/${side}?${run}`, alt: `${caption}: ${side}` }),
      );
      const words = element("figcaption", { className: "float" }, caption);
      return element("figure", { className: "pair" }, ...sides, words);
    });
    $("comparisons").replaceChildren(...pairs);
  }
}
