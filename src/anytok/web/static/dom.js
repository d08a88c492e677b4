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
export const tone = (result) => (result.equivalent ? "lossless" : result.lost ? "lossy" : "changed");

export const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

/** Shows `message` in one of the page's notices, or hides the notice if it is empty. */
export const notify = (id, message) => Object.assign(byId(id), { hidden: !message, textContent: message });

export const quietButton = (label, onclick, properties) => element("button", { className: "quiet", onclick, ...properties }, label);

let toastTimer;
export function toast(message) {
  byId("toast").textContent = message;
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => byId("toast").replaceChildren(), 1500 + 50 * message.length);
}

/** An event handler that shows its failure, and takes away that of the one before. */
export const reporting = (action) => async (event) => {
  byId("toast").replaceChildren();
  try {
    await action(event);
  } catch (error) {
    toast(error.message);
  }
};

export async function copy(text, done) {
  if (navigator.clipboard) {
    await navigator.clipboard.writeText(text);
  } else {
    // Plain HTTP from another machine has only the older way.
    document.oncopy = (event) => {
      event.preventDefault();
      event.clipboardData.setData("text/plain", text);
    };
    const isCopied = document.execCommand("copy");
    document.oncopy = null;
    if (!isCopied) throw new Error("The browser did not allow the copy.");
  }
  toast(done);
}
