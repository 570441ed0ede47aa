// Puts the page together, and lists what a person can do in it.

import { $, nudge } from "./dom.js";
import { Editor } from "./editor.js";
import { bindCommands } from "./keys.js";
import { BACKGROUND } from "./mask.js";
import { Panels } from "./panels.js";
import { ask } from "./server.js";
import { Tools } from "./tools.js";
import { Training } from "./training.js";
import { View } from "./view.js";

const view = new View();
const editor = new Editor(view);
const tools = new Tools(editor, view);
const training = new Training(editor);
new Panels(editor);

const command = (does, keys, run) => ({ does, keys, run });
const repeating = (...given) => ({ ...command(...given), repeats: true });
const holding = (does, key, hold) => ({ does, keys: [key], hold });
/** Two keys, for less and for more. */
const pair = (does, keys, run) => repeating(does, keys, (key) => run(key === keys[0] ? -1 : 1));

const step = (frames) => editor.open(editor.place + frames, true);

function stepInList(steps) {
  const { list } = editor.state;
  const at = list.findIndex((item) => item.place === editor.place);
  const item = at < 0 ? (editor.upcoming ?? list[0]) : list.at((at + steps) % list.length);
  if (item) editor.open(item.place);
}

function clear() {
  editor.change("brush", (mask) => mask.values.fill(BACKGROUND));
}

bindCommands({
  Frames: {
    accept: command("Accept, and go to the next", ["Enter", "D"], () => editor.accept()),
    next: repeating("Next in the list", ["↓"], () => stepInList(1)),
    previous: repeating("Previous in the list", ["↑"], () => stepInList(-1)),
    back: repeating("One frame back", ["←"], () => step(-1)),
    forward: repeating("One frame forward", ["→"], () => step(1)),
    jump: pair("30 frames", ["Shift+←", "Shift+→"], (sign) => step(30 * sign)),
    go: command("Type a frame's number", ["G"], () => $("number").select()),
    more: command("Suggest more frames", ["M"], () => ask("more", {}).then(() => editor.poll())),
    train: command("Train a model", ["T"], () => training.open()),
    help: command("This list", ["?"], () => $("help").showModal()),
  },
  Tools: {
    add: command("Add by a click or a box", ["A"], () => tools.choose("add")),
    remove: command("Remove by a click or a box", ["R"], () => tools.choose("remove")),
    brush: command("Brush", ["B"], () => tools.choose("brush")),
    eraser: command("Eraser", ["E"], () => tools.choose("eraser")),
    opposite: holding("Hold for the opposite tool", "Shift", (isHeld) => tools.holdShift(isHeld)),
    smaller: repeating("Smaller brush or selection", ["W", "["], () => tools.resize(-1)),
    larger: repeating("Larger brush or selection", ["S", "]"], () => tools.resize(1)),
    paint: command("Paint as", [..."12345"], (key) => tools.choosePaint(key - 1)),
    limit: command("Keep to the mask, or to one part", ["L"], () => tools.toggleLimit()),
    undo: repeating("Undo", ["Z", "Ctrl+Z"], () => editor.undo()),
    redo: repeating("Redo", ["Y", "Ctrl+Y", "Ctrl+Shift+Z"], () => editor.redo()),
    clear: command("Clear the mask", ["Delete"], clear),
  },
  View: {
    zoomIn: repeating("Zoom in", ["+", "="], () => view.map.zoomIn()),
    zoomOut: repeating("Zoom out", ["−"], () => view.map.zoomOut()),
    fit: command("Fit the picture", ["F"], () => view.fit()),
    pan: holding("Hold and drag to pan", "Space", (isHeld) => tools.holdPan(isHeld)),
    peek: holding("Hold to hide the mask", "H", (on) => $("stage").classList.toggle("peeking", on)),
    brightness: pair("Darker, brighter", [",", "."], (sign) => nudge($("brightness"), 2 * sign)),
    opacity: pair("Fainter, stronger mask", ["O", "P"], (sign) => nudge($("opacity"), 2 * sign)),
  },
});
// The page does not move to another frame while someone is looking closely at this one.
view.map.on("dragstart", () => (editor.isTouched = true));
$("map").addEventListener("wheel", () => (editor.isTouched = true), { passive: true });
editor.start();
