// The open frame, the changes made to it, and keeping both in step with the server.

import { sleep, toast } from "./dom.js";
import { Mask } from "./mask.js";
import { ask, loadImage, Outbox } from "./server.js";

const POLL_MS = 500;

/** Sends "update" whenever anything that the page shows may have changed. */
export class Editor extends EventTarget {
  /** The server's last word on everything but the open frame's pixels. */
  state;
  /** The frame that is wanted, which may still be loading. */
  place = 0;
  /** The frame on the screen: the server's description, with its `place` and `mask`. */
  frame = null;
  /** Why the wanted frame cannot be shown. */
  fault = null;
  isConnected = true;
  /** Whether the person has done anything yet. Until then, the page may choose the frame. */
  isTouched = false;
  outbox;
  #view;
  #before = null;
  #edits = 0;
  #undos = [];
  #redos = [];
  #loading = null;
  #keepZoom = false;
  #ahead = null;
  #polls = 0;

  constructor(view) {
    super();
    this.#view = view;
  }

  async start() {
    this.state = await ask("state", { place: 0 });
    this.outbox = new Outbox(this.state.storeId, (refusal) => this.#saved(refusal));
    const kept = Number(location.hash.slice(1) || NaN) - this.state.first;
    this.isTouched = Number.isInteger(kept) && kept >= 0 && kept < this.state.reachable;
    this.#go(this.isTouched ? kept : (this.upcoming?.place ?? 0));
    for (;;) {
      await sleep(POLL_MS);
      if (!document.hidden) await this.poll();
    }
  }

  get isLoading() {
    return this.frame?.place !== this.place && !this.fault;
  }

  /** False while a change would go to the wrong frame, or could not be saved. */
  get isEditable() {
    return this.frame?.place === this.place && this.isConnected && !this.outbox.failure;
  }

  /** True between `begin` and `commit`. */
  get isChanging() {
    return this.#before !== null;
  }

  get canUndo() {
    return this.#undos.length > 0;
  }

  get canRedo() {
    return this.#redos.length > 0;
  }

  /** The next frame in the list that is not done, going round at the end. */
  get upcoming() {
    const { list } = this.state;
    const after = this.frame ? list.findIndex((item) => item.place === this.place) + 1 : 0;
    const others = [...list.slice(after), ...list.slice(0, Math.max(after - 1, 0))];
    return others.find((item) => !item.done);
  }

  /** Go to a frame. Of many quick calls, only the last is loaded. */
  open(place, keepZoom = false) {
    this.isTouched = true;
    const reachable = Math.min(Math.max(place, 0), this.state.reachable - 1);
    if (place > reachable && place < this.state.count) toast("That part is still being read.");
    return this.#go(reachable, keepZoom);
  }

  async poll() {
    const [number, place, edits] = [++this.#polls, this.place, this.#edits];
    let state;
    try {
      state = await ask("state", { place, view: this.#view.visible });
    } catch {
      this.isConnected = false;
      return this.#update();
    }
    if (number !== this.#polls) return;
    this.state = { ...state, place };
    this.isConnected = true;
    const first = state.list.find((item) => !item.done);
    if (!this.isTouched && first && first.place !== this.place) this.#go(first.place);
    else if (this.isLoading && !this.#loading) this.#go(this.place);
    this.#update();
    if (this.frame?.place === place && state.revision !== this.frame.revision) {
      await this.#refresh(edits);
    }
  }

  /** Start a change. The caller then alters `frame.mask`, and calls `commit`. */
  begin() {
    this.isTouched = true;
    this.#edits++;
    this.#before = this.frame.mask.runs();
  }

  /** Save what has changed since `begin`, and return it. */
  commit(action, undoes) {
    if (!this.#before) return null;
    const { name, picture, mask, place } = this.frame;
    const [before, after] = [this.#before, mask.runs()];
    this.#before = null;
    if (String(before) === String(after) && ["brush", "click"].includes(action)) return null;
    const change = { id: crypto.randomUUID(), frame: name, picture, action, before, after, undoes };
    this.outbox.add(change);
    if (action !== "undo") {
      this.#undos.push({ change, place });
      this.#redos = [];
    }
    this.#update();
    return change;
  }

  /** Make a change in one step. */
  change(action, alter = () => {}, undoes = undefined) {
    if (!this.isEditable || this.#before) return null;
    this.begin();
    alter(this.frame.mask);
    this.#view.drawMask();
    return this.commit(action, undoes);
  }

  undo() {
    return this.#takeBack(this.#undos, this.#redos);
  }

  redo() {
    return this.#takeBack(this.#redos, this.#undos);
  }

  /** Vouch for the mask on the screen, and go on unless the server refuses. */
  async accept() {
    const { place } = this;
    if (!this.change("accept")) return;
    this.frame.isRefused = false;
    await this.outbox.sent();
    if (place !== this.place || this.frame.isRefused) return;
    const { count, choosing } = this.state;
    if (this.upcoming) this.open(this.upcoming.place);
    else if (choosing !== null) this.open((place + Math.ceil(count / 10)) % this.state.reachable);
    else toast("Every frame in the list is done. Press T to train a model.");
  }

  async #takeBack(from, to) {
    const last = from.at(-1);
    if (last && last.place !== this.place) await this.open(last.place);
    if (!last || last !== from.at(-1) || last.place !== this.place) return;
    const { id, before, after } = last.change;
    const change = this.change("undo", (mask) => mask.patch(after, before), id);
    if (!change) return;
    from.pop();
    to.push({ change, place: last.place });
    this.#update();
  }

  #go(place, keepZoom = false) {
    this.commit("brush");
    this.place = place;
    this.fault = null;
    this.#keepZoom = keepZoom;
    this.#loading ??= this.#load().finally(() => (this.#loading = null));
    this.#update();
    return this.#loading;
  }

  async #load() {
    while (this.isLoading) {
      const { place } = this;
      try {
        await this.outbox.sent();
        const image = this.#ahead?.place === place ? this.#ahead.image : null;
        const frame = await this.#fetch(place);
        const picture = image ?? (await loadImage(`frames/${place}/picture`));
        this.frame = frame;
        this.#view.show(picture, frame.mask, this.#keepZoom);
      } catch (error) {
        if (!error.reason) return; // The server is away. A later poll tries again.
        if (place === this.place) this.fault = error.reason;
      }
      this.#update();
    }
    if (this.isTouched) history.replaceState(null, "", `#${this.state.first + this.place}`);
    this.poll();
    this.#readAhead();
  }

  async #readAhead() {
    const place = this.upcoming?.place;
    if (place === undefined || place === this.#ahead?.place) return;
    this.#ahead = { place, image: await loadImage(`frames/${place}/picture`).catch(() => null) };
  }

  async #fetch(place) {
    const frame = await ask(`frames/${place}`);
    return { ...frame, place, mask: new Mask(frame.width, frame.height, frame.runs) };
  }

  /** Take over a better draft or another tab's work, unless the person has changed it meanwhile. */
  async #refresh(edits) {
    const shown = this.frame;
    const isQuiet = () =>
      edits === this.#edits && !this.#before && this.outbox.isEmpty && shown === this.frame;
    const fresh = isQuiet() && (await this.#fetch(shown.place).catch(() => null));
    if (!fresh || !isQuiet()) return;
    Object.assign(shown, fresh);
    this.#view.showMask(shown.mask);
    this.#update();
  }

  #saved(refusal) {
    if (refusal) {
      toast(`Not saved: ${refusal.message}`);
      if (this.frame) Object.assign(this.frame, { isRefused: true, revision: null });
    }
    if (this.outbox.isEmpty) this.poll();
    this.#update();
  }

  #update() {
    this.dispatchEvent(new Event("update"));
  }
}
