// Requests to the server, and the queue that sees each change safely into the label store.

import { sleep } from "./dom.js";

/** The server understood, and said no. Asking again would not help. */
export class Refusal extends Error {}

/** Addresses are relative to the page's own, which holds the token. */
export async function ask(path, body, method = body ? "POST" : "GET") {
  const response = await fetch(path, { method, body: JSON.stringify(body) });
  if (response.ok) return response.json();
  const { error } = await response.json().catch(() => ({}));
  const Kind = [400, 409, 413].includes(response.status) ? Refusal : Error;
  throw Object.assign(new Kind(error ?? response.statusText), { reason: error });
}

export async function loadImage(path) {
  const image = new Image();
  image.src = path;
  await image.decode();
  return image;
}

const RETRY_MS = 700;

/**
 * Sends changes in order. Each also waits in the browser's storage until the server has it, so the
 * next page on this label store sends what a closed tab or a stopped server left behind.
 */
export class Outbox {
  /** Why the first change in the queue could not be saved, if it could not. */
  failure = null;
  #queue = [];
  #sending = Promise.resolve();
  #prefix;
  #listener;

  constructor(storeId, listener) {
    this.#prefix = `toolseg:${storeId}:`;
    this.#listener = listener;
    const left = Object.keys(localStorage).filter((key) => key.startsWith(this.#prefix));
    for (const key of left.sort()) this.#enqueue(key, JSON.parse(localStorage.getItem(key)));
    addEventListener("beforeunload", (event) => this.failure && event.preventDefault());
  }

  get isEmpty() {
    return this.#queue.length === 0;
  }

  /** Wait until every change so far has been saved or refused. */
  sent() {
    return this.#sending;
  }

  add(change) {
    const order = String(this.#queue.length).padStart(4, "0");
    const key = `${this.#prefix}${Date.now()}:${order}:${change.id}`;
    this.#enqueue(key, change);
    try {
      localStorage.setItem(key, JSON.stringify(change));
    } catch {
      // The storage is full. The change is still on its way to the server.
    }
  }

  #enqueue(key, change) {
    this.#queue.push(change);
    this.#sending = this.#sending.then(async () => {
      const refusal = await this.#send(change);
      localStorage.removeItem(key);
      this.#queue.shift();
      this.failure = null;
      this.#listener(refusal);
    });
  }

  async #send(change) {
    for (;;) {
      try {
        await ask("changes", change);
        return null;
      } catch (error) {
        if (error instanceof Refusal) return error;
        this.failure = error;
        this.#listener(null);
        await sleep(RETRY_MS);
      }
    }
  }
}
