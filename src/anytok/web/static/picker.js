// The names to switch on and off, and the field for any other.

import { setup } from "./api.js";
import { byId, element } from "./dom.js";
import { state } from "./state.js";

const chips = new Map();
let choose;

/** One name for each tokenizer, and none of tiktoken's own. The field suggests the others. */
function modelNames() {
  const entries = Object.entries(setup.names);
  const isFirst = (name, target) => entries.find((entry) => entry[1] === target)[0] === name;
  return entries.filter(([name, target]) => name !== target && (!target.includes("/") || isFirst(name, target))).map(([name]) => name);
}

function addChip(name) {
  const onclick = () => choose(name, !state.tokenizers.includes(name));
  chips.set(name, element("button", { className: "chip", title: setup.names[name] ?? name, onclick }, name));
  byId("chips").append(chips.get(name));
}

export function showChoice() {
  for (const name of [...setup.defaults, ...state.tokenizers]) if (!chips.has(name)) addChip(name);
  for (const [name, chip] of chips) chip.ariaPressed = state.tokenizers.includes(name);
}

export function startPicker(onChoose) {
  choose = onChoose;
  modelNames().forEach(addChip);
  byId("names").append(...Object.keys(setup.names).map((value) => element("option", { value })));
  byId("add").onsubmit = (event) => {
    event.preventDefault();
    const name = byId("repository").value.trim().replace(/^https:\/\/huggingface\.co\/([^/]+\/[^/?#]+)\/?$/, "$1");
    byId("repository").value = "";
    if (name) choose(name, true);
  };
}
