// Files that are dropped or picked, and files that are saved.

import { TOO_LARGE, askOnce, setup } from "./api.js";
import { byId, element, reporting } from "./dom.js";

const MARKED_ENCODINGS = { "255,254": "utf-16le", "254,255": "utf-16be" };

/** A file's text with its line ends, without a byte-order mark. */
export async function read({ name, file }) {
  if (file.size > setup.limits.request_bytes) throw new Error(`${name}: ${TOO_LARGE}`);
  const bytes = await file.arrayBuffer().catch(() => {
    throw new Error(`${name} can't be read.`);
  });
  const notUtf8 = new Error(`${name} is not UTF-8 text. Save it as UTF-8, or use “anytok compare --file” with --encoding.`);
  let text;
  try {
    text = new TextDecoder(MARKED_ENCODINGS[new Uint8Array(bytes.slice(0, 2)).join()] ?? "utf-8", { fatal: true }).decode(bytes);
  } catch {
    throw notUtf8;
  }
  // Without its mark, UTF-16 often passes for UTF-8, with a NUL beside each space and Latin letter.
  if (text.includes("\0")) throw notUtf8;
  if (text.startsWith("version https://git-lfs.github.com/spec/")) {
    throw new Error(`${name} is a Git LFS pointer, not the file itself. Run “git lfs pull”.`);
  }
  return text;
}

/** Adds the files under a folder to `found`, by their paths and without hidden ones. */
async function walk(folder, found) {
  const reader = folder.createReader(), entries = [];
  for (let batch; (batch = await new Promise((...ends) => reader.readEntries(...ends))).length;) entries.push(...batch);
  for (const entry of entries.filter(({ name }) => !name.startsWith(".")).sort((a, b) => a.name.localeCompare(b.name))) {
    if (entry.isDirectory) await walk(entry, found);
    else found.push({ name: entry.fullPath.slice(1), file: await new Promise((...ends) => entry.file(...ends)) });
    if (found.length > setup.limits.texts) throw new Error(`That is over ${setup.limits.texts} files. Use “anytok compare --file”.`);
  }
}

async function dropped({ items }) {
  // The items are gone once the event has been handled.
  const given = [...items].filter(({ kind }) => kind === "file").map((item) => [item.webkitGetAsEntry(), item.getAsFile()]);
  const found = [];
  for (const [entry, file] of given) {
    if (entry?.isDirectory) await walk(entry, found);
    else found.push({ name: file.name, file });
  }
  if (!found.length) throw new Error("That folder has no files.");
  return found;
}

/** Calls `take` with each `name` and `file` that is dropped on `zone`, or picked in `input` after a click on `button`. */
export function accept({ zone, button, input }, take) {
  const hasFiles = (event) => event.dataTransfer.types.includes("Files");
  zone.ondragover = (event) => {
    if (!hasFiles(event)) return;
    event.preventDefault();
    zone.classList.add("dropping");
  };
  zone.ondragleave = () => zone.classList.remove("dropping");
  zone.ondrop = reporting(async (event) => {
    if (!hasFiles(event)) return;
    event.preventDefault();
    zone.classList.remove("dropping");
    await take(await dropped(event.dataTransfer));
  });
  button.onclick = () => input.click();
  input.onchange = reporting(() => {
    const files = [...input.files].map((file) => ({ name: file.name, file }));
    input.value = "";
    return files.length && take(files);
  });
}

/** Makes the buttons `prefix`-json and `prefix`-csv save the reply to `request()`, a path and a body, as `name`. */
export function offerExports(prefix, name, request) {
  for (const format of ["json", "csv"]) {
    byId(`${prefix}-${format}`).onclick = reporting(async () => {
      const [path, body] = request();
      const href = URL.createObjectURL(new Blob([await askOnce(path, { ...body, format })]));
      element("a", { href, download: `${name}.${format}` }).click();
      setTimeout(() => URL.revokeObjectURL(href), 60_000);
    });
  }
}
