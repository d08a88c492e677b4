// The heat map: each tokenizer's count for each text, over its count for the baseline.

import { follower, setup } from "./api.js";
import { byId, element, plural, tone } from "./dom.js";
import { setText } from "./editor.js";
import { accept, read } from "./files.js";

// The ratio that gets the full colour.
const HOTTEST = 8;
const KEY = "~ The text is changed. ! Characters are lost, so the figure is too low.";
const BUILT_IN = "Four parallel sentences, written by a language model: a rough guide.";

let texts, update;

function cell(figures) {
  if (figures.ratio === null) return element("td", { title: figures.error ?? "The baseline has no tokens." }, "–");
  const mark = { lossless: "", changed: " ~", lossy: " !" }[tone(figures)];
  const title = `${plural(figures.count, "token")}; ${figures.verdict}`;
  const node = element("td", { className: tone(figures), title }, `${figures.ratio.toFixed(2)}×${mark}`);
  node.style.setProperty("--heat", Math.min(Math.log(Math.max(figures.ratio, 1)) / Math.log(HOTTEST), 1));
  return node;
}

function show(columns, request) {
  const rows = (columns[0]?.files ?? []).map(({ file }, at) => {
    const onclick = () => {
      setText(request.texts[file]);
      scrollTo(0, 0);
    };
    const label = element("button", { className: "quiet", title: `Show the tokens of ${file}`, onclick }, file);
    return element("tr", {}, element("th", { scope: "row" }, label), ...columns.map(({ files }) => cell(files[at])));
  });
  const heads = ["", ...request.tokenizers].map((name) => element("th", { scope: "col" }, name));
  byId("heat").replaceChildren(element("thead", {}, element("tr", {}, ...heads)), element("tbody", {}, ...rows));
  byId("heat-note").textContent = request.texts === setup.languages ? `${BUILT_IN} ${KEY}` : KEY;
}

function fail(error) {
  byId("heat").replaceChildren();
  byId("heat-note").textContent = error.message;
}

function use(chosen) {
  texts = chosen;
  const labels = Object.keys(texts);
  byId("baseline").replaceChildren(...labels.map((label) => element("option", { value: label }, label)));
  byId("baseline").value = labels.find((label) => /(^|[^a-z])(en|eng|english)([^a-z]|$)/i.test(label)) ?? labels[0];
  byId("built-in").hidden = texts === setup.languages;
  update();
}

/** Returns the function that redraws it for `loadedNames()`. */
export function startHeatMap(loadedNames) {
  update = follower("api/table", () => ({ tokenizers: loadedNames(), texts, baseline: byId("baseline").value }), show, fail);
  byId("baseline").onchange = update;
  byId("built-in").onclick = () => use(setup.languages);
  accept({ zone: byId("languages"), button: byId("open-many"), input: byId("files") }, async (files) => {
    use(Object.fromEntries(await Promise.all(files.map(async (file) => [file.name, await read(file)]))));
  });
  use(setup.languages);
  return update;
}
