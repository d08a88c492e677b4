// Draws one tokenizer's pieces. A keystroke changes few of them, so only those are drawn again.

import { element } from "./dom.js";
import { Fold } from "./fold.js";

const COLOURS = 5;
const FEW_PIECES = 200;
// An unknown token or a run of blanks can be as long as the text.
const MOST_PIECE_CHARS = 4000;
const MOST_CHANGE_CHARS = 12;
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

/** Code points are named where the two sides look the same, as they do after normalization. */
export function showChange({ before, after }) {
  const isAlike = before.normalize() === after.normalize();
  const side = (text) => {
    const chars = [...text.slice(0, 2 * MOST_CHANGE_CHARS + 1)], shown = chars.slice(0, MOST_CHANGE_CHARS);
    const nodes = isAlike ? [shown.map(codeName).join(" ")] : visible(shown.join(""));
    return text ? element("span", { className: "side" }, ...nodes, chars.length > shown.length ? "…" : "") : "nothing";
  };
  return element("span", {}, side(before), " → ", side(after));
}

/** The changes that touch a piece. What is inserted touches the piece that follows it. */
export const changesIn = ({ start, end }, changes) => changes.filter((change) => touches(change, start, end));
const touches = (change, start, end) => change.start < end && start < Math.max(change.end, change.start + 1);

/** The same text gets the same colour in every card, unless its neighbour has it. */
function colour(text, neighbour) {
  let hash = 0;
  for (let at = 0; at < Math.min(text.length, 16); at++) hash = (hash * 31 + text.charCodeAt(at)) % 9973;
  return (hash % COLOURS === neighbour ? hash + 2 : hash) % COLOURS;
}

function textKinds(pieces, changes) {
  let last = -1, next = 0;
  return pieces.map(({ text, ids, unknown, start, end }) => {
    if (!ids.length && /[^\p{White_Space}]/u.test(text)) return "deleted";
    if (!text) return "affix";
    if (unknown) return "unknown";
    while (next < changes.length && changes[next].start < start && changes[next].end <= start) next++;
    const isAltered = next < changes.length && touches(changes[next], start, end);
    return `${ids.length ? `c${(last = colour(text, last))}` : "gap"}${isAltered ? " altered" : ""}`;
  });
}

const chatKinds = (pieces) => pieces.map(({ control, learnt }) => `${learnt ? "learnt" : "given"}${control ? " control" : ""}`);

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
  changes = [];
  isChat = false;
  nodes = [];
  #kinds = [];
  #view;

  constructor(box) {
    this.box = box;
    this.fold = new Fold(box);
  }

  show({ pieces, vocabulary, changes = [] }, view, isChat) {
    const old = this.pieces, newKinds = isChat ? chatKinds(pieces) : textKinds(pieces, changes);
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
    if (isChat) this.fold.open();
    else this.fold.close(this.nodes);
    this.box.classList.toggle("ids", view === "ids");
    this.box.classList.toggle("few", pieces.length <= FEW_PIECES);
    Object.assign(this, { pieces, vocabulary, changes, isChat });
    this.#kinds = newKinds;
    this.#view = view;
  }

  /** Scrolls the card, and not the page, to one of its pieces. */
  reveal(node) {
    if (node.classList.contains("folded")) this.fold.open();
    const inner = node.getBoundingClientRect(), outer = this.box.getBoundingClientRect();
    if (inner.top < outer.top || inner.bottom > outer.bottom) this.box.scrollTop += inner.top - outer.top - outer.height / 2;
  }

  revealPlace(place) {
    const at = this.pieces.findIndex(({ end }, index) => end >= place && !this.nodes[index].hidden);
    if (at >= 0) this.reveal(this.nodes[at]);
  }
}
