// The bar chart of counts.

import { byId, element, number, plural, tone } from "./dom.js";

function outcome(result, least) {
  if (result.lost) return `loses ${plural(result.lost, "character")}`;
  if (result.fewest) return `${result.verdict}, fewest`;
  if (!result.equivalent || !least || result.count === least) return result.verdict;
  const more = (100 * (result.count - least)) / least;
  return `${result.verdict}, +${more < 1 ? more.toPrecision(1) : number(Math.round(more))}%`;
}

export function showBars(results, isChat) {
  const counted = results.filter((result) => !result.error);
  const most = Math.max(1, ...counted.map((result) => result.count));
  const least = Math.min(...counted.filter((result) => result.equivalent).map((result) => result.count));
  byId("bars").replaceChildren(...counted.map((result) => {
    const bar = element("span", { className: "bar" });
    bar.style.width = `${(100 * result.count) / most}%`;
    if (isChat) bar.style.setProperty("--template", `${(100 * result.template_tokens) / result.count}%`);
    return element(
      "li",
      { className: isChat ? "chat" : `${tone(result)}${result.fewest ? " fewest" : ""}` },
      element("span", { className: "name" }, result.name),
      bar,
      element("b", {}, number(result.count)),
      element("span", { className: "outcome" }, isChat ? `${number(result.template_tokens)} from the template` : outcome(result, least)),
    );
  }));
}
