// The messages, tools and template variables of the chat view.

import { chatDraft, conversation, parseJson } from "./conversations.js";
import { byId, element, plural, quietButton } from "./dom.js";
import { CHATS } from "./samples.js";
import { chats, choices } from "./state.js";

const ROLES = ["system", "developer", "user", "assistant", "tool"];
const HINTS = {
  fields: '{"reasoning_content": "…", "tool_calls": […]}',
  tools: '[{"type": "function", "function": {"name": "…", "parameters": {…}}}]',
  variables: '{"enable_thinking": false}',
};
let page;

/** Makes `field` edit `owner[key]`. */
function bound(field, owner, key, ariaLabel) {
  const oninput = () => {
    owner[key] = field.value;
    chats.edit();
    page.changed();
  };
  return Object.assign(field, { value: owner[key] ?? "", ariaLabel, oninput });
}

const textBox = (properties) => element("textarea", { rows: 1, spellcheck: false, autocomplete: "off", ...properties });

function jsonBox(title, owner, key, label = title) {
  const box = bound(textBox({ className: "json", placeholder: HINTS[key] }), owner, key, label);
  return element("details", { open: Boolean(owner[key]) }, element("summary", {}, title), box);
}

function changeMessages(change) {
  const draft = structuredClone(chats.now);
  change(draft.messages);
  page.replace(draft);
}

function row(message, at) {
  const name = `message ${at + 1}`, roles = [...new Set([...ROLES, message.role])];
  const menu = element("select", {}, ...roles.map((value) => element("option", { value }, value)));
  return element(
    "li",
    {},
    bound(menu, message, "role", `Role of ${name}`),
    bound(textBox({ dir: "auto" }), message, "content", `Content of ${name}`),
    quietButton("×", () => changeMessages((messages) => messages.splice(at, 1)), { ariaLabel: `Remove ${name}` }),
    jsonBox("Other fields", message, "fields", `Other fields of ${name}`),
  );
}

export const chatEditor = {
  drafts: chats,
  samples: Object.entries(CHATS).map(([name, chat]) => [name, () => chatDraft(chat)]),
  empty: () => chatDraft([{ role: "user", content: "" }]),
  focus: () => byId("messages").lastElementChild?.querySelector("textarea").focus(),

  fromFile(text, name) {
    try {
      return chatDraft(parseJson(text));
    } catch (error) {
      throw new Error(`${name} can't be opened as one conversation in JSON. ${error.message}`);
    }
  },

  request() {
    const { add_generation_prompt, lenient } = choices;
    const { messages, tools, chat_template_kwargs: variables } = conversation(chats.now);
    return ["api/chat", { messages, tools, variables, add_generation_prompt, strict: !lenient }];
  },

  start(callbacks) {
    page = callbacks;
    byId("add-message").onclick = () => {
      changeMessages((messages) => {
        messages.push({ role: messages.at(-1)?.role === "user" ? "assistant" : "user", content: "", fields: "" });
      });
      this.focus();
    };
  },

  draw() {
    byId("messages").replaceChildren(...chats.now.messages.map(row));
    byId("chat-json").replaceChildren(jsonBox("Tools", chats.now, "tools"), jsonBox("Template variables", chats.now, "variables"));
    this.resume();
  },

  resume() {
    byId("size").textContent = plural(chats.now.messages.length, "message");
  },
};
