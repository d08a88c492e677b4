// What the text and the chat editors share: samples, files, Clear, Undo and Redo.

import { chatEditor } from "./chat-editor.js";
import { byId, quietButton } from "./dom.js";
import { accept, read } from "./files.js";
import { choices } from "./state.js";
import { textEditor } from "./text-editor.js";

const EDITORS = { text: textEditor, chat: chatEditor };
// The editors that were typed in since they were drawn, as only there has the browser anything to undo. Each has its
// draft as JSON, at its fullest in the present run of undos.
const typedIn = new Map();
let changed;

export const editor = () => EDITORS[choices.mode];

function showButtons() {
  byId("undo").hidden = !editor().drafts.earlier.length;
  byId("redo").hidden = !editor().drafts.later.length;
}

function redraw() {
  typedIn.delete(editor());
  editor().draw();
  showButtons();
  changed();
}

export function replaceDraft(draft) {
  editor().drafts.replace(draft);
  redraw();
}

function step(direction) {
  editor().drafts[direction]();
  redraw();
}

function noteTyping({ target, inputType }) {
  if (!target.matches("textarea")) return;
  const json = JSON.stringify(editor().drafts.now);
  if (inputType !== "historyUndo" || json.length > typedIn.get(editor())?.length) typedIn.set(editor(), json);
}

/** The keys for undo and redo go on to whole drafts where the browser's own history ends. */
function takeUndoKey(event) {
  const key = (event.ctrlKey || event.metaKey) && !event.altKey && event.key.toLowerCase();
  const direction = key === "z" && !event.shiftKey ? "undo" : key === "z" || key === "y" ? "redo" : "";
  if (!direction || byId(direction).hidden || event.target === byId("repository")) return;
  if (typedIn.has(editor())) {
    if (!event.target.matches("textarea")) return editor().focus();
    if (direction === "redo" || document.queryCommandEnabled("undo")) return;
    // The browser's redo ends with this draft, so ours must give it back with its typing.
    editor().drafts.edit(JSON.parse(typedIn.get(editor())));
  }
  event.preventDefault();
  step(direction);
}

export function showMode() {
  document.body.dataset.mode = choices.mode;
  byId("samples").replaceChildren(...editor().samples.map(([name, make]) => quietButton(name, () => replaceDraft(make()))));
  editor().resume();
  showButtons();
}

/** `callbacks` has `changed` and `caretMoved`. */
export function startEditor(callbacks) {
  changed = callbacks.changed;
  for (const each of Object.values(EDITORS)) {
    each.start({ ...callbacks, replace: replaceDraft });
    each.draw();
  }
  byId("clear").onclick = () => {
    replaceDraft(editor().empty());
    editor().focus();
  };
  for (const direction of ["undo", "redo"]) byId(direction).onclick = () => step(direction);
  byId("editor").oninput = noteTyping;
  addEventListener("keydown", takeUndoKey);
  // Chromium has one history for the whole page, which would reach into the editor that is out of sight.
  addEventListener("beforeinput", (event) => event.target.checkVisibility() || event.preventDefault());
  accept({ zone: byId("editor"), button: byId("open"), input: byId("file") }, async (files) => {
    if (files.length > 1) throw new Error("Drop one file here, or several on “Cost by language”.");
    const text = await read(files[0]);
    replaceDraft(editor().fromFile(text, files[0].name));
  });
  showMode();
}
