// What the user has chosen, and the link that restores it.
// A link keeps the text after the #, which a browser sends to no server. Until one is asked for, the address has none.

import { setup } from "./api.js";
import { SAMPLES } from "./samples.js";

export const SWITCHES = ["add_special_tokens", "parse_special"];
const MOST_KEPT_CHARS = 100_000;

function restored() {
  const link = new URLSearchParams(location.hash.slice(1));
  if (!link.size && history.state) return history.state;
  const names = link.has("t") ? link.getAll("t").filter(Boolean) : setup.defaults;
  return {
    text: link.get("text") ?? SAMPLES.Mixed,
    tokenizers: [...new Set(names)].slice(0, setup.limits.tokenizers),
    view: link.get("view") === "ids" ? "ids" : "text",
    ...Object.fromEntries(SWITCHES.map((name) => [name, link.has(name)])),
  };
}

export const state = restored();

export const switches = () => Object.fromEntries(SWITCHES.map((name) => [name, state[name]]));

export const fitsInLink = () => state.text.length <= MOST_KEPT_CHARS;

let keepTimer;

export function link() {
  const parts = new URLSearchParams((state.tokenizers.length ? state.tokenizers : [""]).map((name) => ["t", name]));
  if (state.view !== "text") parts.set("view", state.view);
  for (const name of SWITCHES) if (state[name]) parts.set(name, "1");
  if (fitsInLink()) parts.set("text", state.text);
  clearTimeout(keepTimer);
  history.replaceState(null, "", `#${parts}`);
  return location.href;
}

/** Lets the state outlast a reload, and takes a link that is no longer true out of the address. */
export function keep() {
  clearTimeout(keepTimer);
  keepTimer = setTimeout(() => {
    history.replaceState({ ...state, text: fitsInLink() ? state.text : "" }, "", location.pathname);
  }, 300);
}
