// Files that are dropped or picked, and files that are saved.

import { TOO_LARGE, setup } from "./api.js";
import { element, reporting } from "./dom.js";

/** A file's text with its line ends, without a byte-order mark. */
export async function read(file) {
  if (file.size > setup.limits.request_bytes) throw new Error(TOO_LARGE);
  const bytes = await file.arrayBuffer();
  let text;
  try {
    text = new TextDecoder("utf-8", { fatal: true }).decode(bytes);
  } catch {
    throw new Error(`${file.name} is not UTF-8 text. Use “anytok compare --file” with --encoding.`);
  }
  if (text.startsWith("version https://git-lfs.github.com/spec/")) {
    throw new Error(`${file.name} is a Git LFS pointer, not the file itself. Run “git lfs pull”.`);
  }
  return text;
}

/** Calls `take` with the files that are dropped on `zone`, or picked in `input` after a click on `button`. */
export function accept({ zone, button, input }, take) {
  const hasFiles = (event) => event.dataTransfer.types.includes("Files");
  zone.ondragover = (event) => {
    if (!hasFiles(event)) return;
    event.preventDefault();
    zone.classList.add("dropping");
  };
  zone.ondragleave = () => zone.classList.remove("dropping");
  zone.ondrop = reporting((event) => {
    if (!hasFiles(event)) return;
    event.preventDefault();
    zone.classList.remove("dropping");
    return take([...event.dataTransfer.files]);
  });
  button.onclick = () => input.click();
  input.onchange = reporting(() => {
    const files = [...input.files];
    input.value = "";
    return files.length && take(files);
  });
}

export function save(name, blob) {
  const href = URL.createObjectURL(blob);
  element("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}
