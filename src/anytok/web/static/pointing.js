// Pointing at a piece, by mouse, finger or arrow key, lights the same text in every card and explains the piece.

import { byId, element, number } from "./dom.js";
import { changesIn, showChange, visible } from "./pieces.js";

const MOST_ROWS = 12;
// Pieces whose tops differ by less are on one line.
const LEAST_LINE_PX = 12;
const tooltip = byId("tooltip");
const lists = new Set();
let lit = [], pointed;

export function clearPointing() {
  for (const node of lit) node.classList.remove("lit");
  lit = [];
  pointed = undefined;
  tooltip.hidden = true;
}

function explain(piece, { vocabulary, changes }) {
  const { ids, unknown, control, learnt, start, end } = piece;
  const row = (tag, ...cells) => element("tr", {}, ...cells.map((cell) => element(tag, {}, ...[cell].flat())));
  const rows = ids.slice(0, MOST_ROWS).map((id) => row("td", id, visible(vocabulary[id][0]), vocabulary[id][1]));
  let note = end - start > 1 ? `Characters ${number(start + 1)}–${number(end)}` : `Character ${number(end)}`;
  if (start === end) note = "Put around the text by the tokenizer";
  else if (unknown) note += ", unknown to this tokenizer";
  else if (!ids.length) note += ", with no token";
  else if (ids.length > 1) note += `, in ${ids.length} tokens`;
  if (control) note += "; a control token";
  if (learnt) note += "; learnt in training";
  const changed = changesIn(piece, changes).slice(0, MOST_ROWS).map((change) => element("p", {}, "Decoded: ", showChange(change)));
  const table = rows.length ? [element("table", {}, row("th", "id", "spelling", "bytes"), ...rows)] : [];
  tooltip.replaceChildren(...table, element("p", {}, note), ...changed);
}

function placeTooltip() {
  if (!pointed) return;
  tooltip.hidden = false;
  const anchor = pointed.getClientRects()[0], { offsetWidth: width, offsetHeight: height } = tooltip;
  const fitsBelow = anchor.bottom + height + 16 < innerHeight;
  tooltip.style.left = `${Math.max(8, Math.min(anchor.left, document.documentElement.clientWidth - width - 8))}px`;
  tooltip.style.top = `${fitsBelow ? anchor.bottom + 8 : anchor.top - height - 8}px`;
}

function point(list, index) {
  clearPointing();
  const piece = list.pieces[index];
  pointed = list.nodes[index];
  lit = [pointed];
  for (const { fold } of lists) fold.open();
  for (const other of lists) {
    // Each template makes a text of its own, so a place in one says nothing of another.
    if (other === list || list.isChat) continue;
    const overlaps = ({ start, end }, at) => start < piece.end && piece.start < end && !other.nodes[at].hidden;
    const nodes = other.nodes.filter((_, at) => overlaps(other.pieces[at], at));
    if (nodes.length) other.reveal(nodes[0]);
    lit.push(...nodes);
  }
  for (const node of lit) node.classList.add("lit");
  explain(piece, list);
  placeTooltip();
}

/** The stop that lies at least `distance` pixels below the one at `from`, or above it, and is nearest to its column. */
function jump(stops, from, distance) {
  const place = (at) => stops[at].getClientRects()[0], origin = place(from), direction = Math.sign(distance);
  const offset = (at) => Math.abs(place(at).left - origin.left);
  let at = from;
  while (stops[at + direction] && (place(at).top - origin.top) / distance < 1) at += direction;
  let best = at;
  for (const { top } = place(at); stops[at] && Math.abs(place(at).top - top) < LEAST_LINE_PX; at += direction) {
    if (offset(at) < offset(best)) best = at;
  }
  return best;
}

function step(list, event) {
  if (event.key === "Escape") return clearPointing();
  const stops = list.nodes.filter((node) => !node.hidden && !node.classList.contains("gap")), at = stops.indexOf(pointed);
  const down = (pixels) => (at < 0 ? 0 : jump(stops, at, pixels)), screen = list.box.clientHeight - 2 * LEAST_LINE_PX;
  const move = {
    ArrowRight: () => at + 1,
    ArrowLeft: () => at - 1,
    ArrowDown: () => down(LEAST_LINE_PX),
    ArrowUp: () => down(-LEAST_LINE_PX),
    PageDown: () => down(screen),
    PageUp: () => down(-screen),
    Home: () => 0,
    End: () => stops.length - 1,
  }[event.key];
  if (!move || event.altKey || event.metaKey || !stops.length) return;
  event.preventDefault();
  list.fold.open();
  const node = stops[Math.max(0, Math.min(move(), stops.length - 1))];
  node.scrollIntoView({ block: "nearest" });
  point(list, list.nodes.indexOf(node));
}

export function watch(list) {
  lists.add(list);
  list.box.onclick = ({ target }) => {
    const node = target.closest(".piece");
    if (node && node !== pointed) point(list, list.nodes.indexOf(node));
  };
  // A move, unlike `pointerover`, never comes from a redraw under a resting mouse. A finger that moves is scrolling.
  list.box.onpointermove = (event) => event.pointerType === "mouse" && list.box.onclick(event);
  list.box.onpointerleave = ({ pointerType }) => pointerType === "mouse" && clearPointing();
  list.box.onblur = clearPointing;
  list.box.onkeydown = (event) => step(list, event);
}

export function unwatch(list) {
  lists.delete(list);
  clearPointing();
}

addEventListener("scroll", placeTooltip, { capture: true, passive: true });
