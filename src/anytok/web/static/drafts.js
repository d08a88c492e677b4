// A draft is a text, or a conversation. The browser undoes typing; this undoes what replaces a draft as a whole.

const LINE_ENDS = /\r\n?|\n/g;
// A browser takes a second to lay out a megabyte in a text box, and a third of that for each key.
export const MOST_BOX_CHARS = 100_000;

export const withLineEnd = (text, lineEnd) => text.replace(LINE_ENDS, lineEnd);

/** A text box has one kind of line end. So a text with several, whose `lineEnd` is "", can only be shown. */
export function textDraft(text, name = "") {
  const lineEnd = ["\n", "\r\n"].find((kind) => withLineEnd(text, kind) === text) ?? "";
  return { text, name, lineEnd, caret: 0, isEditable: Boolean(lineEnd) && text.length <= MOST_BOX_CHARS };
}

/** A number keeps its spelling, since 1.0 and 1 are different tokens. */
export const parseJson = (json) => JSON.parse(json, (_, value, context) => (typeof value === "number" && context ? JSON.rawJSON(context.source) : value));

const isObject = (value) => value?.constructor === Object;
const asJson = (value) => (Object.keys(value ?? {}).length ? JSON.stringify(value, null, 1).replace(/\n */g, " ") : "");

/** From messages, or an object that has them. All that is JSON is held as typed, so that none is lost half-written. */
export function chatDraft(given) {
  const { messages, tools, variables } = Array.isArray(given) ? { messages: given } : given ?? {};
  if (!Array.isArray(messages) || !messages.every((message) => isObject(message) && typeof message.role === "string")) {
    throw new Error("A conversation is a list of messages that each have a “role”, or an object with such “messages”.");
  }
  const split = ({ role, content, ...others }) => (typeof content === "string"
    ? { role, content, fields: asJson(others) }
    : { role, content: "", fields: asJson(content === undefined ? others : { content, ...others }) });
  return { messages: messages.map(split), tools: asJson(tools), variables: asJson(variables) };
}

function parsed(json, where, isValid, shape) {
  if (!json.trim()) return undefined;
  try {
    const value = parseJson(json);
    if (isValid(value)) return value;
  } catch (error) {
    throw new Error(`${where} are not valid JSON: ${error.message}`);
  }
  throw new Error(`${where} must be a JSON ${shape}.`);
}

/** The inverse of `chatDraft`. */
export function conversation({ messages, tools, variables }) {
  const join = ({ role, content, fields }, at) => {
    const where = `The other fields of message ${at + 1}`, others = parsed(fields, where, isObject, "object") ?? {};
    if ("role" in others || (content && "content" in others)) throw new Error(`${where} repeat its role or its content.`);
    return { role, content, ...others };
  };
  return {
    messages: messages.map(join),
    tools: parsed(tools, "The tools", Array.isArray, "list"),
    variables: parsed(variables, "The template variables", isObject, "object"),
  };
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
