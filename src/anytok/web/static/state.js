// What the user has written and chosen, and the link that passes it on.
// A link has it all after the #, which a browser sends to no server. Opening one starts a workspace, whose name then
// takes the link's place in the address. So Back and Forward lead from one workspace to another, and none is overwritten.

import { setup } from "./api.js";
import { chatDraft, conversation, parseJson } from "./conversations.js";
import { notify } from "./dom.js";
import { Drafts, byteCount, textDraft } from "./drafts.js";
import { CHATS, SAMPLES } from "./samples.js";
import { keep, kept } from "./storage.js";

export const SWITCHES = ["add_special_tokens", "parse_special"];
export const CHAT_SWITCHES = ["add_generation_prompt", "lenient"];
// The first of each is the default.
export const OPTIONS = { mode: ["text", "chat"], view: ["text", "ids"], heat: ["counts", "ratios"] };
const MOST_LINK_CHARS = 100_000;

const address = new URLSearchParams(location.hash.slice(1));
const isLink = address.size > 0 && !address.has("workspace");
const workspace = isLink ? Date.now().toString(36) : address.get("workspace") ?? "";
const keeper = (part) => (value) => keep(`${workspace}/${part}`, value);
const restored = (part) => kept(`${workspace}/${part}`);

function linkedChoices() {
  const names = address.has("t") ? address.getAll("t").filter(Boolean) : setup.defaults;
  const option = ([name, values]) => [name, values.find((value) => value === address.get(name)) ?? values[0]];
  return {
    tokenizers: [...new Set(names)].slice(0, setup.limits.tokenizers),
    baseline: address.get("baseline"),
    ...Object.fromEntries(Object.entries(OPTIONS).map(option)),
    ...Object.fromEntries([...SWITCHES, ...CHAT_SWITCHES].map((name) => [name, address.has(name)])),
  };
}

export const choices = (await restored("choices")) ?? linkedChoices();
export const saveChoices = () => keeper("choices")(choices);

/** The heat map's files. Each has a `name`, and a `text` or the `error` for which it was refused. */
export const files = (await restored("files")) ?? [];
export const saveFiles = () => keeper("files")(files);

function linkedDraft(mode, read, sample, empty) {
  if (!address.size || choices.mode !== mode) return sample;
  const noun = mode === "chat" ? "conversation" : "text";
  const refused = (reason) => (notify("notice", reason), empty), content = address.get(mode);
  const damaged = `The ${noun} in this link is damaged, perhaps cut short. Ask its sender for it again.`;
  if (!isLink) return refused(`This address holds no ${noun}. To share one, its sender has to press “Copy link”.`);
  if (address.has("bytes") && address.get("bytes") !== String(byteCount(content ?? ""))) return refused(damaged);
  if (content === null) {
    return refused(`This link holds the choices but no ${noun}. Its sender's may have been too long for a link; ask for the file.`);
  }
  try {
    return read(content);
  } catch {
    return refused(damaged);
  }
}

async function drafts(mode, ...first) {
  const now = (await restored(mode)) ?? linkedDraft(mode, ...first);
  return new Drafts(now, await restored(`other ${mode}s`), { now: keeper(mode), others: keeper(`other ${mode}s`) });
}

export const texts = await drafts("text", (text) => textDraft(text, "Linked text"), textDraft(SAMPLES.Mixed), textDraft(""));
export const chats = await drafts("chat", (json) => chatDraft(parseJson(json)), chatDraft(CHATS.Simple), chatDraft([]));

export const switches = () => Object.fromEntries(SWITCHES.map((name) => [name, choices[name]]));

/** The link's `address`, and what it leaves out. */
export function link() {
  const parts = new URLSearchParams((choices.tokenizers.length ? choices.tokenizers : [""]).map((name) => ["t", name]));
  for (const [name, values] of Object.entries(OPTIONS)) if (choices[name] !== values[0]) parts.set(name, choices[name]);
  for (const name of [...SWITCHES, ...CHAT_SWITCHES]) if (choices[name]) parts.set(name, "1");
  if (choices.baseline) parts.set("baseline", choices.baseline);
  const content = choices.mode === "chat" ? JSON.stringify(conversation(chats.now)) : texts.now.text;
  const leftOut = files.length ? ["your files"] : [];
  if (content.length <= MOST_LINK_CHARS) {
    // Mail and chat programs cut a long link short. The size comes before the text, so that the receiver can tell.
    parts.set("bytes", byteCount(content));
    parts.set(choices.mode, content);
  } else {
    leftOut.push("the text, which is too long");
  }
  return { address: new URL(`#${parts}`, location).href, leftOut };
}

saveChoices();
saveFiles();
texts.save();
chats.save();
if (isLink) history.replaceState(null, "", `#workspace=${workspace}`);
onhashchange = () => location.reload();
// A page that the browser kept in memory may be older than what a later visit has stored.
onpageshow = ({ persisted }) => persisted && location.reload();
