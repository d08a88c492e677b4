// Which part of a long text has its tokens on show. Places are in code points, as the server counts them.

import { byId, number } from "./dom.js";

const PAGE_CHARS = 4000;

const slider = byId("page");
let length = 0, page = 0;

/** The page of the character before `place`, which is the one just typed. */
const pageBefore = (place) => Math.max(Math.ceil(place / PAGE_CHARS) - 1, 0);

export const pageCount = () => pageBefore(length) + 1;
export const span = () => ({ start: page * PAGE_CHARS, end: (page + 1) * PAGE_CHARS });

/** Returns whether that is another page. */
function turnTo(wanted) {
  const before = page, last = pageBefore(length);
  page = Math.min(wanted, last);
  if (byId("pager").hidden !== !last) byId("pager").hidden = !last;
  if (last) {
    Object.assign(slider, { max: last, value: page });
    byId("previous").disabled = page === 0;
    byId("next").disabled = page === last;
    const { start, end } = span();
    byId("range").value = `characters ${number(start + 1)}–${number(Math.min(end, length))} of ${number(length)}`;
  }
  return page !== before;
}

/** Turns to the page of `place` in a text of `chars`, or stays if there is no place. Returns whether it turned. */
export function setPages(chars, place) {
  length = chars;
  return turnTo(place === undefined ? page : pageBefore(place));
}

export function startPager(onTurn) {
  byId("previous").onclick = () => turnTo(page - 1) && onTurn();
  byId("next").onclick = () => turnTo(page + 1) && onTurn();
  slider.oninput = () => turnTo(slider.valueAsNumber) && onTurn();
}
