// Pointing at a piece, by mouse, finger or arrow key, lights the same text in every card and explains the piece.

import { byId, element, number } from "./dom.js";
import { visible } from "./pieces.js";

const MOST_ROWS = 12;
const tooltip = byId("tooltip");
const lists = new Set();
let lit = [], pointed;

export function clearPointing() {
  for (const node of lit) node.classList.remove("lit");
  lit = [];
  pointed = undefined;
  tooltip.hidden = true;
}

function explain({ ids, unknown, start, end }, vocabulary) {
  const row = (tag, ...cells) => element("tr", {}, ...cells.map((cell) => element(tag, {}, ...[cell].flat())));
  const rows = ids.slice(0, MOST_ROWS).map((id) => row("td", id, visible(vocabulary[id][0]), vocabulary[id][1]));
  let note = end - start > 1 ? `Characters ${number(start + 1)}–${number(end)}` : `Character ${number(end)}`;
  if (start === end) note = "Put around the text by the tokenizer";
  else if (unknown) note += ", unknown to this tokenizer";
  else if (!ids.length) note += ", with no token";
  else if (ids.length > 1) note += `, in ${ids.length} tokens`;
  const table = rows.length ? [element("table", {}, row("th", "id", "spelling", "bytes"), ...rows)] : [];
  tooltip.replaceChildren(...table, element("p", {}, note));
}

function placeTooltip() {
  if (!pointed) return;
  tooltip.hidden = false;
  const anchor = pointed.getClientRects()[0], { offsetWidth: width, offsetHeight: height } = tooltip;
  const fitsBelow = anchor.bottom + height + 16 < innerHeight;
  tooltip.style.left = `${Math.max(8, Math.min(anchor.left, document.documentElement.clientWidth - width - 8))}px`;
  tooltip.style.top = `${fitsBelow ? anchor.bottom + 8 : anchor.top - height - 8}px`;
}

/** Scrolls a card, and not the page, to one of its pieces. */
function reveal(box, node) {
  const inner = node.getBoundingClientRect(), outer = box.getBoundingClientRect();
  if (inner.top < outer.top || inner.bottom > outer.bottom) box.scrollTop += inner.top - outer.top - outer.height / 2;
}

function point(list, index) {
  clearPointing();
  const piece = list.pieces[index];
  pointed = list.nodes[index];
  lit = [pointed];
  for (const { fold } of lists) fold.open();
  for (const other of lists) {
    if (other === list) continue;
    const overlaps = ({ start, end }, at) => start < piece.end && piece.start < end && !other.nodes[at].hidden;
    const nodes = other.nodes.filter((_, at) => overlaps(other.pieces[at], at));
    if (nodes.length) reveal(other.box, nodes[0]);
    lit.push(...nodes);
  }
  for (const node of lit) node.classList.add("lit");
  explain(piece, list.vocabulary);
  placeTooltip();
}

function step(list, event) {
  if (event.key === "Escape") return clearPointing();
  const stops = list.nodes.filter((node) => !node.hidden && !node.classList.contains("gap")), at = stops.indexOf(pointed);
  const moves = { ArrowRight: at + 1, ArrowLeft: at - 1, Home: 0, End: stops.length - 1 };
  if (!(event.key in moves) || event.altKey || event.metaKey || !stops.length) return;
  event.preventDefault();
  list.fold.open();
  const node = stops[Math.max(0, Math.min(moves[event.key], stops.length - 1))];
  node.scrollIntoView({ block: "nearest" });
  point(list, list.nodes.indexOf(node));
}

export function watch(list) {
  lists.add(list);
  // A move, unlike `pointerover`, never comes from a redraw under a resting mouse.
  list.box.onpointermove = list.box.onclick = ({ target }) => {
    const node = target.closest(".piece");
    if (node && node !== pointed) point(list, list.nodes.indexOf(node));
  };
  list.box.onpointerleave = ({ pointerType }) => pointerType === "mouse" && clearPointing();
  list.box.onblur = clearPointing;
  list.box.onkeydown = (event) => step(list, event);
}

export function unwatch(list) {
  lists.delete(list);
  clearPointing();
}

addEventListener("scroll", placeTooltip, { capture: true, passive: true });
