// The text box. The true text is kept beside it, because a textarea turns every line end into \n,
// and because a browser takes seconds to lay out a megabyte in one. Of a long text, it holds the page on show.

import { byId, element, number, plural } from "./dom.js";
import { accept, read } from "./files.js";
import { SAMPLES } from "./samples.js";
import { state } from "./state.js";

const PAGE_CHARS = 4000;
const MOST_BOX_CHARS = 40_000;

const box = byId("text"), slider = byId("page");
let changed;
// The part of the text that is in the box, in UTF-16 units, and how the box shows it.
let held = { start: 0, end: 0, shown: "" };
let codePoints = 0, page = 0;

const isLong = () => held.end - held.start < state.text.length;
const countCodePoints = (text) => text.length - (text.match(/[\u{10000}-\u{10ffff}]/gu)?.length ?? 0);
const pageEnding = (count) => Math.max(Math.ceil(count / PAGE_CHARS) - 1, 0);
const lastPage = () => pageEnding(codePoints);
const pageOf = (index) => pageEnding(countCodePoints(state.text.slice(0, index)));

/** The code points whose tokens are on show. */
export const span = () => ({ start: page * PAGE_CHARS, end: (page + 1) * PAGE_CHARS });

/** The index in UTF-16 units that lies `count` code points after `from`. */
function advance(from, count) {
  let at = from;
  for (let left = count; left > 0 && at < state.text.length; left--) at += state.text.codePointAt(at) > 0xffff ? 2 : 1;
  return at;
}

function fillBox() {
  const { text } = state, fits = text.length <= MOST_BOX_CHARS;
  const start = fits ? 0 : advance(0, span().start), end = fits ? text.length : advance(start, PAGE_CHARS);
  box.value = text.slice(start, end);
  held = { start, end, shown: box.value };
}

function measure() {
  codePoints = countCodePoints(state.text);
  page = Math.min(page, lastPage());
}

function describe() {
  const bytes = new TextEncoder().encode(state.text).length;
  const size = `${plural(codePoints, "character")} · ${plural(bytes, "byte")}`;
  byId("size").textContent = isLong() ? `${size} · the box holds one page` : size;
  byId("pager").hidden = !lastPage();
  if (!lastPage()) return;
  Object.assign(slider, { max: lastPage(), value: page });
  byId("previous").disabled = page === 0;
  byId("next").disabled = page === lastPage();
  const { start, end } = span();
  byId("range").value = `characters ${number(start + 1)}–${number(Math.min(end, codePoints))} of ${number(codePoints)}`;
}

export function setText(text) {
  state.text = text;
  page = 0;
  measure();
  fillBox();
  describe();
  changed();
}

function turnTo(wanted) {
  page = wanted;
  if (isLong()) fillBox();
  describe();
  changed();
}

/** The index in the text of an index in the box, where each \r\n is one character. */
function indexInText(index) {
  let at = held.start;
  for (let left = index; left > 0; left--) at += state.text.startsWith("\r\n", at) ? 2 : 1;
  return Math.min(at, held.end);
}

/** Puts `inserted` in place of what the box shows from `from` to `to`. */
function splice(from, to, inserted) {
  const start = indexInText(from), end = indexInText(to);
  state.text = state.text.slice(0, start) + inserted + state.text.slice(end);
  held.end += inserted.length - (end - start);
  measure();
}

function takeEdit() {
  const before = held.shown, after = box.value, shorter = Math.min(before.length, after.length);
  let head = 0, tail = 0;
  while (head < shorter && before[head] === after[head]) head++;
  while (tail < shorter - head && before.at(-1 - tail) === after.at(-1 - tail)) tail++;
  splice(head, before.length - tail, after.slice(head, after.length - tail));
  held.shown = after;
  if (!isLong() && lastPage()) page = pageOf(indexInText(box.selectionEnd));
  // An edit can bring a lone \r and a \n together, which the box then has to show as one line end.
  const joined = state.text.slice(held.start, held.end).replaceAll("\r\n", "\n").length !== after.length;
  if (joined || after.length > MOST_BOX_CHARS) fillBox();
  describe();
  changed();
}

const isAllSelected = () => held.shown && box.selectionEnd - box.selectionStart === held.shown.length;

function takeLongPaste(event) {
  const pasted = event.clipboardData.getData("text/plain");
  if (pasted.length <= MOST_BOX_CHARS) return;
  event.preventDefault();
  if (isAllSelected()) return setText(pasted);
  splice(box.selectionStart, box.selectionEnd, pasted);
  fillBox();
  describe();
  changed();
}

/** Selecting all of the box means all of the text, also where the box holds one page. */
function widenSelection(event) {
  if (!isLong() || !isAllSelected() || event.inputType?.startsWith("history")) return;
  if (event.type === "beforeinput") {
    held = { ...held, start: 0, end: held.shown.length };
    state.text = held.shown;
    return;
  }
  event.preventDefault();
  event.clipboardData.setData("text/plain", state.text);
  if (event.type === "cut") setText("");
}

export function startEditor(onChange) {
  changed = onChange;
  box.oninput = takeEdit;
  box.onpaste = takeLongPaste;
  box.onbeforeinput = box.oncopy = box.oncut = widenSelection;
  byId("clear").onclick = () => {
    setText("");
    box.focus();
  };
  byId("previous").onclick = () => turnTo(page - 1);
  byId("next").onclick = () => turnTo(page + 1);
  slider.oninput = () => turnTo(slider.valueAsNumber);
  for (const [name, text] of Object.entries(SAMPLES)) {
    byId("samples").append(element("button", { className: "quiet", onclick: () => setText(text) }, name));
  }
  accept({ zone: byId("editor"), button: byId("open"), input: byId("file") }, async (files) => {
    if (files.length > 1) throw new Error("Drop one file here, or several on “Cost by language”.");
    setText(await read(files[0]));
  });
  setText(state.text);
}
