// Small helpers for the document. Text is only ever added as text, never as markup.

export const $ = (id) => document.getElementById(id);
export const all = (selector) => [...document.querySelectorAll(selector)];
export const sleep = (milliseconds) => new Promise((wake) => setTimeout(wake, milliseconds));
export const percent = (share) => `${Math.round(100 * share)}%`;

export function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

/** Move a slider as a person would. */
export function slide(input, value) {
  input.value = value;
  input.dispatchEvent(new Event("input"));
}

export const nudge = (input, steps) => slide(input, input.valueAsNumber + steps * input.step);

let toastTimer;

/** Say something over the picture for a few seconds. */
export function toast(text) {
  $("toast").textContent = text[0].toUpperCase() + text.slice(1);
  $("toast").hidden = false;
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => ($("toast").hidden = true), 3000 + 40 * text.length);
}
