// One table of commands drives the keys, the buttons with their tooltips, and the list of keys.

import { $, all, element } from "./dom.js";

const NAMES = {
  ArrowLeft: "←",
  ArrowRight: "→",
  ArrowUp: "↑",
  ArrowDown: "↓",
  " ": "Space",
  "-": "−",
};

/** Name a key as the table does: `B`, `Ctrl+Z`, `Shift+→`, `?`. */
function nameOf(event) {
  const key = NAMES[event.key] ?? (event.key.length === 1 ? event.key.toUpperCase() : event.key);
  // Some keyboards type [ and ] with AltGr, which Windows reports as Ctrl and Alt.
  const isControl = (event.ctrlKey || event.metaKey) && !event.getModifierState("AltGraph");
  const isShift = event.shiftKey && (isControl || event.key.startsWith("Arrow"));
  return `${isControl ? "Ctrl+" : ""}${isShift ? "Shift+" : ""}${key}`;
}

/** Whether the focused control has its own use for this key. */
function isTaken({ target, key }) {
  if (document.querySelector("dialog[open]") || target.matches("input[type=number]")) return true;
  if (target.matches("input[type=range]")) return key.startsWith("Arrow");
  return target.matches("button, input") && [" ", "Enter"].includes(key);
}

/**
 * `groups` maps a heading to commands by name. A command has `does` and `keys`, and either `run`,
 * which gets the key's name, or `hold`, which gets true and then false. `repeats` lets a held key
 * run it again and again.
 */
export function bindCommands(groups) {
  const commands = Object.assign({}, ...Object.values(groups));
  const held = new Map();
  const release = (code) => {
    held.get(code)?.hold(false);
    held.delete(code);
  };

  addEventListener("keydown", (event) => {
    const name = nameOf(event);
    const command = Object.values(commands).find(({ keys }) => keys.includes(name));
    if (!command || isTaken(event) || (event.altKey && event.key.startsWith("Arrow"))) return;
    event.preventDefault();
    if (event.repeat && !command.repeats) return;
    if (command.hold) held.set(event.code, command);
    if (command.hold) command.hold(true);
    else command.run(name);
  });
  addEventListener("keyup", (event) => release(event.code));
  addEventListener("blur", () => [...held.keys()].forEach(release));
  // A control that the mouse has used gives the keys back, so that Enter still accepts.
  addEventListener("click", (event) => {
    const focused = document.activeElement;
    if (event.pointerType && !focused.matches("dialog *, input[type=number]")) focused.blur();
  });

  for (const button of all("[data-command]")) {
    const { does, keys, run } = commands[button.dataset.command];
    button.title = keys.length ? `${does} (${keys[0]})` : does;
    if (!button.textContent.trim()) button.ariaLabel = does;
    button.addEventListener("click", () => run());
  }
  for (const dialog of all("dialog")) {
    dialog.querySelector("[data-close]").addEventListener("click", () => dialog.close());
    dialog.addEventListener("close", () => document.activeElement.blur());
  }
  for (const [heading, group] of Object.entries(groups)) {
    const rows = Object.values(group).map(({ does, keys }) =>
      element("p", {}, element("span", {}, does), ...keys.map((key) => element("kbd", {}, key))),
    );
    $("keys").append(element("section", {}, element("h2", {}, heading), ...rows));
  }
}
