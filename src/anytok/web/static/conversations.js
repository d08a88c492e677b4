// Between a conversation as JSON and the draft that the chat editor edits. Neither way changes what a template sees.

const STRINGS = /"([^"\\]*(?:\\.[^"\\]*)*)"(\s*:)?/g;
// What a request or a row of a data set has beside its conversation, and no template reads.
const NOT_IN_A_PROMPT = ["id", "source", "metadata", "model", "stream", "temperature", "top_p", "seed", "max_tokens", "max_completion_tokens"];

const isObject = (value) => Boolean(value) && Object.getPrototypeOf(value) === Object.prototype;

/** JavaScript would write 1.0 as 1, and put a key such as "2024" first. Either changes the tokens, so both are kept. */
export function parseJson(json) {
  if (!JSON.rawJSON) throw new Error("This browser would change its numbers; use a newer one.");
  // This is for its error, whose position is then in the text as it was typed.
  JSON.parse(json);
  const withoutNumericKeys = json.replace(STRINGS, (string, text, colon) => (colon ? `"_${text}":` : string));
  return JSON.parse(withoutNumericKeys, (_, value, context) => {
    if (typeof value === "number") return JSON.rawJSON(context.source);
    if (!isObject(value)) return value;
    const entries = Object.entries(value).map(([key, each]) => [key.slice(1), each]);
    return new Proxy(Object.fromEntries(entries), { ownKeys: () => entries.map(([key]) => key) });
  });
}

const asJson = (value) => (value === undefined || value === null ? "" : JSON.stringify(value, null, 1).replace(/\n */g, " "));

/** Content that is null or absent stays so until it is typed in. What a box can't hold, such as a CR, stays JSON. */
function messageDraft({ role, ...all }) {
  const { content, ...others } = all;
  const fitsBox = typeof (content ?? "") === "string" && !content?.includes("\r"), fields = fitsBox ? others : all;
  return { role, content: fitsBox ? content : undefined, fields: Object.keys(fields).length ? asJson(fields) : "" };
}

/** From messages, or an object that has them. All that is JSON is held as typed, so that none is lost half-written. */
export function chatDraft(given) {
  const { messages, tools, chat_template_kwargs, ...others } = Array.isArray(given) ? { messages: given } : given ?? {};
  if (!Array.isArray(messages) || !messages.every((message) => isObject(message) && typeof message.role === "string")) {
    throw new Error("A conversation is a list of messages that each have a “role”, or an object with such “messages”.");
  }
  const unused = Object.keys(others).find((key) => !NOT_IN_A_PROMPT.includes(key));
  if (unused !== undefined) throw new Error(`Remove “${unused}”: the page takes “messages”, “tools” and “chat_template_kwargs”.`);
  return { messages: messages.map(messageDraft), tools: asJson(tools), variables: asJson(chat_template_kwargs) };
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
    chat_template_kwargs: parsed(variables, "The template variables", isObject, "object"),
  };
}
