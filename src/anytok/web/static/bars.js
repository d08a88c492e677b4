// The bar chart of counts.

import { byId, element, number, plural, tone } from "./dom.js";

function outcome(result, least) {
  if (result.fewest) return "fewest lossless";
  if (result.lost) return `loses ${plural(result.lost, "character")}`;
  if (!result.lossless || result.count === least) return result.verdict;
  const more = (100 * (result.count - least)) / least;
  return `lossless, +${more < 1 ? more.toPrecision(1) : number(Math.round(more))}%`;
}

export function showBars(results) {
  const counted = results.filter((result) => !result.error);
  const most = Math.max(1, ...counted.map((result) => result.count));
  const least = Math.min(...counted.filter((result) => result.lossless).map((result) => result.count));
  byId("bars").replaceChildren(...counted.map((result) => {
    const bar = element("span", { className: "bar" });
    bar.style.width = `${(100 * result.count) / most}%`;
    return element(
      "li",
      { className: `${tone(result)}${result.fewest ? " fewest" : ""}` },
      element("span", { className: "name", title: result.name }, result.name),
      bar,
      element("b", {}, number(result.count)),
      element("span", { className: "outcome" }, outcome(result, least)),
    );
  }));
}
