// Joins the parts of the page.

import { follower, post, setup } from "./api.js";
import { showBars } from "./bars.js";
import { Card } from "./card.js";
import { byId, copy, reporting, toast } from "./dom.js";
import { span, startEditor } from "./editor.js";
import { save } from "./files.js";
import { startHeatMap } from "./heatmap.js";
import { showChoice, startPicker } from "./picker.js";
import { clearPointing } from "./pointing.js";
import { SWITCHES, fitsInLink, keep, link, state, switches } from "./state.js";

const cards = new Map();
const loadedNames = () => state.tokenizers.filter((name) => cards.get(name)?.isLoaded);
const comparison = () => ({ text: state.text, tokenizers: loadedNames(), ...switches() });
let shownStart = 0;

function show(results, { start }) {
  clearPointing();
  showProblem("");
  for (const result of results) cards.get(result.name)?.show(result, start !== shownStart);
  shownStart = start;
  showBars(results);
}

function showProblem(message) {
  Object.assign(byId("problem"), { hidden: !message, textContent: message });
  document.body.classList.toggle("stale", Boolean(message));
}

const fail = (error) => showProblem(error.message);

const updateCards = follower("api/compare", () => ({ ...comparison(), ...span(), gaps: true }), show, fail);
const updateHeatMap = startHeatMap(loadedNames);

/** Four cards stand two by two, and not three and one. */
function arrange() {
  byId("cards").classList.toggle("four", cards.size === 4);
}

function changed() {
  updateCards();
  keep();
}

function tokenizersChanged() {
  arrange();
  changed();
  updateHeatMap();
}

function addCard(name) {
  cards.set(name, new Card(name, { onLoad: tokenizersChanged, onRemove: () => choose(name, false) }));
}

function choose(name, wanted) {
  if (wanted === cards.has(name)) return;
  if (wanted && cards.size >= setup.limits.tokenizers) return toast(`At most ${cards.size} can be compared. Remove one first.`);
  if (wanted) {
    addCard(name);
  } else {
    cards.get(name).remove();
    cards.delete(name);
  }
  state.tokenizers = [...cards.keys()];
  showChoice();
  tokenizersChanged();
}

function startOptions() {
  for (const radio of document.getElementsByName("view")) {
    radio.checked = radio.value === state.view;
    radio.onchange = () => {
      state.view = radio.value;
      changed();
    };
  }
  for (const name of SWITCHES) {
    byId(name).checked = state[name];
    byId(name).onchange = () => {
      state[name] = byId(name).checked;
      changed();
    };
  }
}

function startMasthead() {
  byId("copy-link").onclick = reporting(() => {
    return copy(link(), fitsInLink() ? "Copied a link, which holds the text." : "Copied a link without the text, which is too long.");
  });
  for (const format of ["json", "csv"]) {
    byId(`export-${format}`).onclick = reporting(async () => {
      save(`anytok.${format}`, await (await post("api/compare", { ...comparison(), format })).blob());
    });
  }
  const { dataset } = document.documentElement;
  if (localStorage.theme) dataset.theme = localStorage.theme;
  byId("theme").onclick = () => {
    const isDark = dataset.theme ? dataset.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
    localStorage.theme = dataset.theme = isDark ? "light" : "dark";
  };
}

startPicker(choose);
showChoice();
state.tokenizers.forEach(addCard);
arrange();
startEditor(changed);
startOptions();
startMasthead();
onhashchange = () => location.reload();
