// Joins the parts of the page.

import { ask, askOnce, setup } from "./api.js";
import { showBars } from "./bars.js";
import { Card } from "./card.js";
import { byId, copy, notify, plural, reporting, toast } from "./dom.js";
import { textDraft } from "./drafts.js";
import { editor, replaceDraft, showMode, startEditor } from "./editor.js";
import { offerExports } from "./files.js";
import { follower } from "./follower.js";
import { startHeatMap } from "./heatmap.js";
import { setPages, span, startPager } from "./pager.js";
import { showChoice, startPicker } from "./picker.js";
import { clearPointing } from "./pointing.js";
import { CHAT_SWITCHES, OPTIONS, SWITCHES, choices, link, saveChoices, switches, texts } from "./state.js";
import { textEditor } from "./text-editor.js";

const cards = new Map();
const loadedNames = () => choices.tokenizers.filter((name) => cards.get(name)?.isLoaded);
let shownStart = 0;

/** The path and the body that ask for the present draft through `tokenizers`. */
function request(tokenizers, others) {
  const [path, body] = editor().request();
  return [path, { ...body, tokenizers, ...switches(), ...others }];
}

async function askForCards() {
  const isChat = choices.mode === "chat", page = span();
  const results = await ask(...request(loadedNames(), isChat ? page : { ...page, gaps: true }));
  return { results, isChat, start: page.start };
}

function showCards({ results, isChat, start }) {
  clearPointing();
  notify("problem", "");
  for (const result of results) cards.get(result.name)?.show(result, { isChat, view: choices.view, turnedPage: start !== shownStart });
  shownStart = start;
  showBars(results, isChat);
  if (!isChat) followCaret();
  else if (choices.mode === "chat" && setPages(Math.max(0, ...results.map(({ chars }) => chars)))) changed();
}

/** It waits for the paint, after which finding a piece on the screen costs nothing. */
function followCaret() {
  requestAnimationFrame(() => setTimeout(() => {
    if (document.activeElement === byId("text")) for (const card of cards.values()) card.followCaret(texts.now.caret);
  }));
}

const updateCards = follower([byId("cards"), byId("bars")], {
  ask: askForCards,
  show: showCards,
  fail: (error) => notify("problem", error.message),
});

const updateHeatMap = startHeatMap(loadedNames, (text, name) => {
  document.querySelector("[name=mode][value=text]").click();
  replaceDraft(textDraft(text, name));
  scrollTo(0, 0);
});

function changed() {
  textEditor.drawPage();
  updateCards();
}

function choicesChanged() {
  saveChoices();
  showChoice(loadedNames());
  // Four cards stand two by two, and not three and one.
  byId("cards").classList.toggle("four", cards.size === 4);
  changed();
  updateHeatMap();
}

async function copyIds(name) {
  const reply = choices.mode === "chat"
    ? JSON.parse(await askOnce(...request([name])))[0]
    : JSON.parse(await askOnce("tokenize", { tokenizer: name, text: texts.now.text, ...switches() }));
  if (reply.error) throw new Error(reply.error);
  await copy(`[${reply.ids.join(", ")}]`, `Copied ${plural(reply.ids.length, "id")}.`);
}

function addCard(name) {
  cards.set(name, new Card(name, {
    loaded: choicesChanged,
    remove: () => choose(name, false),
    copyIds: () => copyIds(name),
    select: (start, end) => textEditor.select(start, end),
  }));
}

function choose(name, wanted) {
  if (wanted && !cards.has(name)) {
    const refusal = `At most ${setup.limits.tokenizers} can be compared. Remove one first.`;
    if (cards.size >= setup.limits.tokenizers) return toast(refusal), refusal;
    addCard(name);
  } else if (!wanted) {
    cards.get(name)?.remove();
    cards.delete(name);
  }
  choices.tokenizers = [...cards.keys()];
  choicesChanged();
  return cards.get(name)?.loading;
}

function startOptions() {
  for (const name of [...Object.keys(OPTIONS), ...SWITCHES, ...CHAT_SWITCHES]) {
    for (const input of document.getElementsByName(name)) {
      const isRadio = input.type === "radio";
      input.checked = isRadio ? input.value === choices[name] : choices[name];
      input.onchange = () => {
        choices[name] = isRadio ? input.value : input.checked;
        if (name === "mode") showMode();
        choicesChanged();
      };
    }
  }
}

function startMasthead() {
  byId("copy-link").onclick = reporting(() => {
    const { address, leftOut } = link();
    return copy(address, leftOut.length ? `Copied a link without ${leftOut.join(" or ")}.` : "Copied a link, which holds the text.");
  });
  // Every chosen tokenizer is asked for, so that one that failed is there with its error.
  offerExports("export", "anytok", () => request(choices.tokenizers));
  const { dataset } = document.documentElement;
  if (localStorage.theme) dataset.theme = localStorage.theme;
  byId("theme").onclick = () => {
    const isDark = dataset.theme ? dataset.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
    localStorage.theme = dataset.theme = isDark ? "light" : "dark";
  };
}

startPicker(choose);
choices.tokenizers.forEach(addCard);
startPager(changed);
startEditor({ changed, caretMoved: followCaret });
startOptions();
choicesChanged();
startMasthead();
