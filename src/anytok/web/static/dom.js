// Small helpers. Text enters the page only as text nodes and attributes, never as markup.

export const byId = (id) => document.getElementById(id);

export function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

const numbers = new Intl.NumberFormat("en");
export const number = (value) => numbers.format(value);
export const plural = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;

/** The class that colours a result by what becomes of its text. */
export const tone = (result) => (result.lossless ? "lossless" : result.lost ? "lossy" : "changed");

let toastTimer;
export function toast(message) {
  byId("toast").textContent = message;
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => byId("toast").replaceChildren(), 1500 + 50 * message.length);
}

/** An event handler that shows its failure. */
export const reporting = (action) => async (event) => {
  try {
    await action(event);
  } catch (error) {
    toast(error.message);
  }
};

export async function copy(text, done) {
  if (!navigator.clipboard) throw new Error("The browser allows copying only on localhost or over HTTPS.");
  await navigator.clipboard.writeText(text);
  toast(done);
}
