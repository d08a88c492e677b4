// One tokenizer's card: loading, failed, or its tokens.

import { ask } from "./api.js";
import { byId, copy, number, plural, reporting, tone } from "./dom.js";
import { PieceList } from "./pieces.js";
import { unwatch, watch } from "./pointing.js";
import { state, switches } from "./state.js";

export class Card {
  isLoaded = false;
  #node = byId("card").content.firstElementChild.cloneNode(true);
  #part = (selector) => this.#node.querySelector(selector);
  #list = new PieceList(this.#part(".pieces"));
  #onLoad;

  constructor(name, { onLoad, onRemove }) {
    this.name = this.#node.dataset.name = this.#part("h3").textContent = name;
    this.#onLoad = onLoad;
    this.#list.box.ariaLabel = `Tokens of ${name}. The left and right arrow keys step through them.`;
    Object.assign(this.#part(".remove"), { ariaLabel: `Remove ${name}`, onclick: onRemove });
    this.#part(".retry").onclick = () => this.#load();
    this.#part(".copy").onclick = reporting(() => this.#copyIds());
    watch(this.#list);
    byId("cards").append(this.#node);
    this.#load();
  }

  async #load() {
    this.#node.dataset.status = "loading";
    try {
      const { algorithm, vocab_size } = await ask("api/load", { tokenizer: this.name });
      this.#part(".kind").textContent = `${algorithm} · ${number(vocab_size)} ids`;
      this.isLoaded = true;
      this.#onLoad();
    } catch (error) {
      this.#fail(error.message);
    }
  }

  #fail(message) {
    this.#node.dataset.status = "failed";
    this.#part(".failure p").textContent = message;
  }

  async #copyIds() {
    const { ids } = await ask("tokenize", { tokenizer: this.name, text: state.text, ...switches() });
    await copy(`[${ids.join(", ")}]`, `Copied ${plural(ids.length, "id")}.`);
  }

  show(result, turnedPage) {
    if (result.error) return this.#fail(result.error);
    this.#node.dataset.status = "ready";
    this.#part(".count").textContent = plural(result.count, "token");
    Object.assign(this.#part(".verdict"), { className: `verdict ${tone(result)}`, textContent: result.verdict });
    this.#part(".rates").textContent = result.count ? `${result.chars_per_token.toFixed(2)} chars/token` : "";
    this.#part(".rates").title = result.count ? `${result.bytes_per_token.toFixed(2)} bytes/token` : "";
    this.#list.show(result, state.view);
    if (turnedPage) this.#list.box.scrollTop = 0;
  }

  remove() {
    unwatch(this.#list);
    this.#node.remove();
  }
}
