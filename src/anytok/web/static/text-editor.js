// The text box, which always holds all of the text that it edits. A text that it can't hold is shown as a file.

import { byId, plural } from "./dom.js";
import { MOST_BOX_CHARS, byteCount, textDraft, withLineEnd } from "./drafts.js";
import { pageCount, setPages, span } from "./pager.js";
import { SAMPLES } from "./samples.js";
import { texts } from "./state.js";

const preview = byId("preview"), lineEnds = byId("line-ends");
let box = byId("text"), page;

const countCodePoints = (text) => text.length - (text.match(/[\u{10000}-\u{10ffff}]/gu)?.length ?? 0);
const fromBox = (shown) => withLineEnd(shown, texts.now.lineEnd);
const caretInBox = () => (box.selectionDirection === "backward" ? box.selectionStart : box.selectionEnd);
const caretInText = () => countCodePoints(fromBox(box.value.slice(0, caretInBox())));

/** The index in UTF-16 units of the code point at `place`. */
function indexOf(place) {
  const { text } = texts.now;
  let at = 0;
  for (let left = place; left > 0 && at < text.length; left--) at += text.codePointAt(at) > 0xffff ? 2 : 1;
  return at;
}

const indexInBox = (place) => withLineEnd(texts.now.text.slice(0, indexOf(place)), "\n").length;

function describe() {
  const { text, name, caret, isEditable, lineEnd } = texts.now, chars = countCodePoints(text);
  setPages(chars, caret);
  const size = `${plural(chars, "character")} · ${plural(byteCount(text), "byte")}`;
  byId("size").textContent = size;
  if (isEditable) return;
  byId("file-name").textContent = name;
  const reason = lineEnd ? "it is so long that editing would be slow" : "editing would turn its mixed line ends into LF";
  byId("file-facts").textContent = `${plural(pageCount(), "page")}, read-only: ${reason}.`;
}

function takeInput() {
  texts.edit({ text: fromBox(box.value), caret: caretInText() });
  describe();
  page.changed();
}

function followCaret() {
  if (document.activeElement !== box || caretInText() === texts.now.caret) return;
  texts.now.caret = caretInText();
  if (setPages(countCodePoints(texts.now.text), texts.now.caret)) page.changed();
  else page.caretMoved();
}

/** Whatever its length, a pasted text gets the line ends that the page shows. */
function takePaste(event) {
  const pasted = event.clipboardData.getData("text/plain"), { isEditable } = texts.now;
  if (!pasted || (isEditable && pasted.length <= MOST_BOX_CHARS)) return;
  event.preventDefault();
  const lineEnd = texts.now.lineEnd || "\n";
  const head = withLineEnd(box.value.slice(0, box.selectionStart), lineEnd) + withLineEnd(pasted, lineEnd);
  const text = head + withLineEnd(box.value.slice(box.selectionEnd), lineEnd);
  page.replace({ ...textDraft(text, "Pasted text"), lineEnd, caret: countCodePoints(head) });
}

export const textEditor = {
  drafts: texts,
  samples: Object.entries(SAMPLES).map(([name, text]) => [name, () => textDraft(text)]),
  empty: () => textDraft(""),
  fromFile: textDraft,
  request: () => ["api/compare", { text: texts.now.text }],
  focus: () => (texts.now.isEditable ? box : preview).focus(),

  start(callbacks) {
    page = callbacks;
    document.addEventListener("selectionchange", followCaret);
    preview.onpaste = takePaste;
    lineEnds.onchange = () => {
      const lineEnd = lineEnds.value === "CRLF" ? "\r\n" : "\n";
      texts.edit({ lineEnd, text: withLineEnd(texts.now.text, lineEnd) });
      describe();
      page.changed();
    };
    byId("edit-anyway").onclick = () => {
      const { text, caret } = texts.now, lineEnd = texts.now.lineEnd || "\n", { start, end } = span();
      const place = start <= caret && caret <= end ? caret : start;
      page.replace({ ...texts.now, text: withLineEnd(text, lineEnd), lineEnd, caret: place, isEditable: true });
      this.focus();
    };
  },

  /** Each draft gets a new box, so that the browser's undo never applies one text's edits to another. */
  draw() {
    const { text, caret, isEditable, lineEnd } = texts.now, old = box;
    const hadFocus = [old, preview].includes(document.activeElement);
    box = Object.assign(old.cloneNode(), { value: isEditable ? text : "", hidden: !isEditable });
    Object.assign(box, { oninput: takeInput, onpaste: takePaste });
    old.replaceWith(box);
    box.selectionStart = box.selectionEnd = isEditable ? indexInBox(caret) : 0;
    byId("file-view").hidden = isEditable;
    lineEnds.value = { "\n": "LF", "\r\n": "CRLF", "": "mixed" }[lineEnd];
    lineEnds.disabled = !lineEnd;
    describe();
    if (hadFocus) this.focus();
  },

  drawPage() {
    const { start, end } = span(), { text, isEditable } = texts.now;
    const shown = isEditable ? "" : text.slice(indexOf(start), indexOf(end));
    if (preview.textContent !== shown) Object.assign(preview, { textContent: shown, scrollTop: 0 });
  },

  resume: describe,

  /** Selects the code points from `start` to `end`, and turns to them. */
  select(start, end) {
    texts.now.caret = end;
    describe();
    if (texts.now.isEditable) box.setSelectionRange(indexInBox(start), indexInBox(end));
    this.focus();
    page.changed();
  },
};
