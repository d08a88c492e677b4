// The heat map: each tokenizer's count for each text, or that count over its own count for the baseline.

import { ask, setup } from "./api.js";
import { byId, element, notify, number, plural, quietButton, tone } from "./dom.js";
import { accept, offerExports, read } from "./files.js";
import { follower } from "./follower.js";
import { choices, files, saveChoices, saveFiles, switches } from "./state.js";

// The ratio that gets the full colour.
const HOTTEST = 8;
const KEYS = {
  counts: "Tokens. ✓ The fewest in its row, of those that keep the text.",
  ratios: "Each count over the same tokenizer's count for the baseline, so columns do not compare.",
};
const MARKS = "~ The text is changed. ! Characters are lost, so the figure is too low.";
const BUILT_IN = "Four parallel sentences, written by a language model: a rough guide.";
const LANGUAGES = Object.entries(setup.languages).map(([name, text]) => ({ name, text }));
// In news.de-en.de the pair names the corpus, and what follows names the language.
const LANGUAGE_PAIR = /\b([a-z]{2,3})-([a-z]{2,3})\b(?=.*\b(\1|\2)\b)/gi;
const ENGLISH = /(^|[^a-z])(en|eng|english)([^a-z]|$)/i;

let update, showText;

const rows = () => (files.length ? files : LANGUAGES);
const readable = () => rows().filter(({ error }) => !error);

function baseline() {
  const names = readable().map(({ name }) => name);
  if (names.includes(choices.baseline)) return choices.baseline;
  return names.find((name) => ENGLISH.test(name.replace(LANGUAGE_PAIR, ""))) ?? names[0];
}

function request(tokenizers) {
  const texts = Object.fromEntries(readable().map(({ name, text }) => [name, text]));
  return ["api/table", { tokenizers, texts, baseline: baseline(), ...switches() }];
}

function cell(figures, least) {
  const isCount = choices.heat === "counts";
  if (figures.error || (!isCount && figures.ratio === null)) {
    return element("td", { title: figures.error ?? "The baseline has no tokens." }, "–");
  }
  const isFewest = isCount && figures.fewest, heat = isCount ? figures.count / least || 1 : figures.ratio;
  const mark = isFewest ? " ✓" : { lossless: "", changed: " ~", lossy: " !" }[tone(figures)];
  const node = element(
    "td",
    { className: `${tone(figures)}${isFewest ? " fewest" : ""}`, title: `${plural(figures.count, "token")}; ${figures.verdict}` },
    (isCount ? number(figures.count) : `${figures.ratio.toFixed(2)}×`) + mark,
  );
  node.style.setProperty("--heat", Math.min(Math.log(Math.max(heat, 1)) / Math.log(HOTTEST), 1));
  return node;
}

function row(file, columns) {
  const { name, text, error } = file;
  const label = quietButton(name, () => showText(text, name), { title: `Show the tokens of ${name}`, disabled: Boolean(error) });
  const remove = quietButton("×", () => changeFiles(files.filter((other) => other !== file)), { ariaLabel: `Remove ${name}` });
  const head = element("th", { scope: "row" }, element("div", {}, label, ...(files.length ? [remove] : [])));
  if (error) return element("tr", {}, head, element("td", { className: "refused", colSpan: columns.length || 1 }, error));
  const figures = columns.flatMap((column) => column.get(name) ?? []);
  const least = Math.min(...figures.filter(({ lost }) => lost === 0).map(({ count }) => count));
  return element("tr", {}, head, ...figures.map((each) => cell(each, least)));
}

function show(totals, problem = "") {
  const columns = totals.map((total) => new Map(total.files.map((figures) => [figures.file, figures])));
  const heads = ["", ...totals.map(({ name }) => name)].map((name) => element("th", { scope: "col" }, name));
  byId("heat").replaceChildren(
    element("thead", {}, element("tr", {}, ...heads)),
    element("tbody", {}, ...rows().map((file) => row(file, columns))),
  );
  byId("baseline").replaceChildren(...readable().map(({ name }) => element("option", { value: name }, name)));
  byId("baseline").value = baseline();
  byId("baseline").parentElement.hidden = choices.heat === "counts";
  byId("built-in").hidden = !files.length;
  byId("heat-note").textContent = `${KEYS[choices.heat]} ${MARKS} ${files.length ? "" : BUILT_IN}`;
  notify("heat-problem", problem);
}

function changeFiles(wanted) {
  files.splice(0, files.length, ...wanted);
  saveFiles();
  update();
}

async function addFiles(given) {
  const outcomes = await Promise.all(given.map((each) => read(each).then((text) => ({ text }), ({ message }) => ({ error: message }))));
  // A file that comes again, mended, takes the place of its refusal.
  const all = files.filter(({ name, error }) => !error || !given.some((each) => each.name === name));
  for (const [at, { name }] of given.entries()) {
    let unique = name;
    for (let copy = 2; all.some((file) => file.name === unique); copy++) unique = `${name} (${copy})`;
    all.push({ name: unique, ...outcomes[at] });
  }
  changeFiles(all);
}

/** Returns the function that redraws it for `loadedNames()`. A click on a row calls `onPick` with its text and name. */
export function startHeatMap(loadedNames, onPick) {
  showText = onPick;
  update = follower([byId("heat")], { ask: () => ask(...request(loadedNames())), show, fail: ({ message }) => show([], message) });
  byId("baseline").onchange = () => {
    choices.baseline = byId("baseline").value;
    saveChoices();
    update();
  };
  byId("built-in").onclick = () => changeFiles([]);
  accept({ zone: byId("languages"), button: byId("open-many"), input: byId("files") }, addFiles);
  offerExports("heat", "anytok-table", () => request(choices.tokenizers));
  return update;
}
