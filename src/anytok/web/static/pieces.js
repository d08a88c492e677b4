// Draws one tokenizer's pieces. A keystroke changes few of them, so only those are drawn again.

import { element } from "./dom.js";
import { Fold } from "./fold.js";

const COLOURS = 5;
// An unknown token or a run of blanks can be as long as the text.
const MOST_PIECE_CHARS = 4000;
const BLANKS = { " ": "space", "\t": "tab", "\n": "newline" };
const NAMES = { "\r": "CR", "\0": "NUL", "\xa0": "NBSP", "\u200b": "ZWSP", "\u200c": "ZWNJ", "\u200d": "ZWJ", "\ufeff": "BOM" };
// Blanks, controls and format characters, and a variation selector with nothing to select.
const INVISIBLE = /( +|[\p{Cc}\p{Cf}\p{Z}]|^[\ufe00-\ufe0f])/u;

function codeName(char) {
  return NAMES[char] ?? `U+${char.codePointAt(0).toString(16).toUpperCase().padStart(4, "0")}`;
}

/** Nodes that show every character of `text`, and in which none can reorder its neighbours. */
export function visible(text) {
  const shown = text.length > MOST_PIECE_CHARS ? `${text.slice(0, MOST_PIECE_CHARS)}…` : text;
  return shown.split(INVISIBLE).flatMap((part, index) => {
    if (index % 2 === 0) return part || [];
    const blank = BLANKS[part[0]];
    return element("i", { className: blank ?? "unseen" }, blank ? part : codeName(part));
  });
}

/** The same text gets the same colour in every card, unless its neighbour has it. */
function colour(text, neighbour) {
  let hash = 0;
  for (let at = 0; at < Math.min(text.length, 16); at++) hash = (hash * 31 + text.charCodeAt(at)) % 9973;
  return (hash % COLOURS === neighbour ? hash + 2 : hash) % COLOURS;
}

function kinds(pieces) {
  let last = -1;
  return pieces.map(({ text, ids, unknown }) => {
    if (!ids.length) return /[^\p{White_Space}]/u.test(text) ? "deleted" : "gap";
    if (!text) return "affix";
    return unknown ? "unknown" : `c${(last = colour(text, last))}`;
  });
}

function draw({ text, ids }, kind, vocabulary, view) {
  const node = element("span", { className: `piece ${kind}` });
  if (view === "ids") {
    node.hidden = !ids.length;
    node.append(`${ids.join(" ")} `);
    return node;
  }
  node.append(...visible(text || vocabulary[ids[0]][0]));
  if (/^(?![\ufe00-\ufe0f])\p{M}/u.test(text)) node.classList.add("mark");
  if (ids.length > 1) node.dataset.tokens = ids.length;
  return node;
}

export class PieceList {
  pieces = [];
  vocabulary = {};
  nodes = [];
  #kinds = [];
  #view;

  constructor(box) {
    this.box = box;
    this.fold = new Fold(box);
  }

  show({ pieces, vocabulary }, view) {
    const old = this.pieces, newKinds = kinds(pieces);
    const reusable = view === this.#view ? Math.min(old.length, pieces.length) : 0;
    const isSame = (at) => {
      const before = old.at(at), after = pieces.at(at);
      return before.text === after.text && this.#kinds.at(at) === newKinds.at(at)
        && before.ids.length === after.ids.length && before.ids.every((id, index) => id === after.ids[index]);
    };
    let head = 0, tail = 0;
    while (head < reusable && isSame(head)) head++;
    while (tail < reusable - head && isSame(-1 - tail)) tail++;

    const drawn = pieces.slice(head, pieces.length - tail).map((piece, at) => draw(piece, newKinds[head + at], vocabulary, view));
    for (const node of this.nodes.splice(head, old.length - tail - head, ...drawn)) node.remove();
    const fragment = new DocumentFragment();
    fragment.append(...drawn);
    this.box.insertBefore(fragment, this.nodes[head + drawn.length] ?? this.box.lastElementChild);
    this.fold.close(this.nodes);
    this.box.classList.toggle("ids", view === "ids");
    Object.assign(this, { pieces, vocabulary });
    this.#kinds = newKinds;
    this.#view = view;
  }
}
