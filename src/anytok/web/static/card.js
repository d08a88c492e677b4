// One tokenizer's card: loading, failed, or its tokens.

import { ask } from "./api.js";
import { byId, element, number, plural, quietButton, reporting, sleep, tone } from "./dom.js";
import { PieceList, showChange } from "./pieces.js";
import { unwatch, watch } from "./pointing.js";

const LONGEST_PAUSE_MS = 1000;
const MOST_CHANGES = 3;

/** The server's remedy is a field of the request, which the page has as a switch. */
const forThePage = (error) => error.replace('set "strict" to false', "tick “Let a template drop parts”");

export class Card {
  isLoaded = false;
  /** The promise of the reason why it did not load, if there is one. */
  loading;
  #node = byId("card").content.firstElementChild.cloneNode(true);
  #part = (selector) => this.#node.querySelector(selector);
  #list = new PieceList(this.#part(".pieces"));
  #page;
  #listed;

  constructor(name, page) {
    this.name = this.#node.dataset.name = this.#part("h3").textContent = name;
    this.#page = page;
    this.#list.box.ariaLabel = `Tokens of ${name}. The arrow keys step through them.`;
    Object.assign(this.#part(".remove"), { ariaLabel: `Remove ${name}`, onclick: page.remove });
    this.#part(".retry").onclick = () => (this.loading = this.#load());
    this.#part(".copy").onclick = reporting(page.copyIds);
    watch(this.#list);
    byId("cards").append(this.#node);
    this.loading = this.#load();
  }

  /** A browser opens six connections at most. So this asks now and then, and holds none while the server downloads. */
  async #load() {
    this.#node.dataset.status = "loading";
    try {
      for (let pause = 20; this.#node.isConnected; pause = Math.min(pause * 1.5, LONGEST_PAUSE_MS)) {
        const { loading, algorithm, vocab_size } = await ask("api/load", { tokenizer: this.name, wait: false });
        if (!loading) {
          this.#part(".kind").textContent = `${algorithm} · ${number(vocab_size)} ids`;
          this.isLoaded = true;
          this.#node.dataset.status = "loaded";
          return void this.#page.loaded();
        }
        await sleep(pause);
      }
    } catch (error) {
      this.#fail(error.message);
      return error.message;
    }
  }

  #fail(message) {
    this.#node.dataset.status = "failed";
    this.#part(".failure p").textContent = message;
    this.#part(".retry").hidden = this.isLoaded;
  }

  show(result, { isChat, view, turnedPage }) {
    if (result.error) return this.#fail(forThePage(result.error));
    this.#node.dataset.status = "ready";
    this.#part(".count").textContent = plural(result.count, "token");
    if (isChat) this.#describeChat(result);
    else this.#describeText(result);
    this.#listChanges(result.changes ?? []);
    this.#list.show(result, view, isChat);
    if (turnedPage) this.#list.box.scrollTop = 0;
  }

  #describeText(result) {
    Object.assign(this.#part(".verdict"), { className: `verdict ${tone(result)}`, textContent: result.verdict });
    this.#part(".rates").textContent = result.count ? `${result.chars_per_token.toFixed(2)} chars/token` : "";
    this.#part(".rates").title = result.count ? `${result.bytes_per_token.toFixed(2)} bytes/token` : "";
  }

  #describeChat({ template_tokens, learnt_tokens, mask_error }) {
    const textContent = mask_error ? `no mask: ${mask_error}` : `${number(learnt_tokens)} learnt`;
    Object.assign(this.#part(".verdict"), { className: `verdict ${mask_error ? "changed" : "lossless"}`, textContent });
    Object.assign(this.#part(".rates"), { textContent: `${number(template_tokens)} from the template`, title: "" });
  }

  /** The first few kinds of change, each a button that selects its first place in the text. */
  #listChanges(changes) {
    const kinds = [...Map.groupBy(changes, ({ before, after }) => `${before}\0${after}`).values()];
    const shown = kinds.slice(0, MOST_CHANGES).map(([change]) => change), listed = JSON.stringify([shown, kinds.length]);
    if (listed === this.#listed) return;
    this.#listed = listed;
    const buttons = shown.map((change) => {
      const title = `At character ${number(change.start + 1)}`;
      return quietButton(showChange(change), () => this.#page.select(change.start, change.end), { title });
    });
    const more = kinds.length > shown.length ? [element("span", {}, `and ${number(kinds.length - shown.length)} more`)] : [];
    this.#part(".changes").replaceChildren(...buttons, ...more);
  }

  followCaret = (place) => this.#list.revealPlace(place);

  remove() {
    unwatch(this.#list);
    this.#node.remove();
  }
}
