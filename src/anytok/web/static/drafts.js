// A draft is a text, or a conversation. The browser undoes typing; this undoes what replaces a draft as a whole.

const LINE_ENDS = /\r\n?|\n/g;
// A browser takes a second to lay out a megabyte in a text box, and a third of that for each key.
export const MOST_BOX_CHARS = 100_000;

export const byteCount = (text) => new TextEncoder().encode(text).length;
export const withLineEnd = (text, lineEnd) => text.replace(LINE_ENDS, lineEnd);

/** A text box has one kind of line end. So a text with several, whose `lineEnd` is "", can only be shown. */
export function textDraft(text, name = "") {
  const lineEnd = ["\n", "\r\n"].find((kind) => withLineEnd(text, kind) === text) ?? "";
  return { text, name, lineEnd, caret: 0, isEditable: Boolean(lineEnd) && text.length <= MOST_BOX_CHARS };
}

/** The draft on show, with those that Undo and Redo lead to. None is ever dropped, but for a duplicate. */
export class Drafts {
  #save;

  constructor(now, others, save) {
    Object.assign(this, { now, earlier: [], later: [], ...others });
    this.#save = save;
  }

  edit(changes) {
    Object.assign(this.now, changes);
    this.#save.now(this.now);
  }

  replace(draft) {
    const content = (each) => each.text ?? JSON.stringify(each), present = content(this.now);
    this.earlier = [...this.earlier, ...this.later.splice(0)].filter((each) => content(each) !== present);
    this.#move(draft, this.earlier);
  }

  undo = () => this.#move(this.earlier.pop(), this.later);
  redo = () => this.#move(this.later.pop(), this.earlier);

  #move(draft, pile) {
    pile.push(this.now);
    this.now = draft;
    this.save();
  }

  save() {
    this.#save.others({ earlier: this.earlier, later: this.later });
    this.#save.now(this.now);
  }
}
