// The names to switch on and off, and the field for any other.

import { setup } from "./api.js";
import { byId, element, notify } from "./dom.js";
import { choices } from "./state.js";

const field = byId("repository"), chips = new Map();
let choose;

/** One name for each tokenizer, and none of tiktoken's own. The field suggests the others. */
function modelNames() {
  const entries = Object.entries(setup.names);
  const isFirst = (name, target) => entries.find((entry) => entry[1] === target)[0] === name;
  return entries.filter(([name, target]) => name !== target && (!target.includes("/") || isFirst(name, target))).map(([name]) => name);
}

function addChip(name) {
  const onclick = () => choose(name, !choices.tokenizers.includes(name));
  chips.set(name, element("button", { className: "chip", title: setup.names[name] ?? name, onclick }, name));
  byId("chips").append(chips.get(name));
}

/** A name gets a chip only once it has loaded. */
export function showChoice(loadedNames) {
  for (const name of [...setup.defaults, ...loadedNames]) if (!chips.has(name)) addChip(name);
  for (const [name, chip] of chips) chip.ariaPressed = choices.tokenizers.includes(name);
}

/** The name stays in the field until it has loaded, so that a slip can be mended. */
async function addTypedName(event) {
  event.preventDefault();
  const typed = field.value, name = typed.trim().replace(/^https:\/\/huggingface\.co\/([^/]+\/[^/?#]+)\/?$/, "$1");
  notify("name-problem", "");
  const error = name && await choose(name, true);
  if (error) {
    choose(name, false);
    notify("name-problem", error);
  } else if (field.value === typed) {
    field.value = "";
  }
}

/** `onChoose(name, true)` gives a promise of the reason why that name can't be used, if there is one. */
export function startPicker(onChoose) {
  choose = onChoose;
  modelNames().forEach(addChip);
  byId("names").append(...Object.keys(setup.names).map((value) => element("option", { value })));
  byId("add").onsubmit = addTypedName;
  field.oninput = () => field.value || notify("name-problem", "");
}
