// Values that outlast a reload of this tab. Session storage is written at once and goes with the tab, but holds only
// about five million characters. What does not fit goes to IndexedDB, and session storage says where.

import { notify } from "./dom.js";

const STORE = "overflow";
const ELSEWHERE = "@";
const KEPT_MS = 30 * 24 * 3600 * 1000;
// A duplicated tab starts with a copy of the session storage, so each visit writes to places of its own.
const visit = [Date.now(), Math.random()];
// For each key that is not safe yet, its newest write.
const unsaved = new Map();

const database = new Promise((resolve, reject) => {
  const request = indexedDB.open("anytok");
  request.onupgradeneeded = () => request.result.createObjectStore(STORE);
  request.onsuccess = () => resolve(request.result);
  request.onerror = () => reject(request.error);
});

async function inDatabase(act) {
  const transaction = (await database).transaction(STORE, "readwrite"), request = act(transaction.objectStore(STORE));
  return new Promise((resolve, reject) => {
    transaction.oncomplete = () => resolve(request.result);
    transaction.onabort = () => reject(transaction.error);
  });
}

async function write(key, json, isNewest) {
  try {
    sessionStorage.setItem(key, json);
  } catch {
    const place = [...visit, key];
    await inDatabase((store) => store.put(json, place));
    if (isNewest()) sessionStorage.setItem(key, ELSEWHERE + JSON.stringify(place));
  }
}

export async function keep(key, value) {
  const turn = Symbol(), isNewest = () => unsaved.get(key) === turn;
  unsaved.set(key, turn);
  try {
    await write(key, JSON.stringify(value), isNewest);
    if (isNewest()) unsaved.delete(key);
    if (!unsaved.size) notify("unsaved", "");
  } catch (error) {
    notify("unsaved", `The browser refuses to store your work (${error?.name}), so a reload would lose it.`);
  }
}

/** The value, or undefined if there is none. */
export async function kept(key) {
  try {
    const json = sessionStorage.getItem(key);
    if (!json?.startsWith(ELSEWHERE)) return json ? JSON.parse(json) : undefined;
    return JSON.parse(await inDatabase((store) => store.get(JSON.parse(json.slice(1)))));
  } catch {
    notify("notice", "The browser no longer has all that this tab held.");
  }
}

export const isSaved = () => !unsaved.size;

onbeforeunload = (event) => void (isSaved() || event.preventDefault());
inDatabase((store) => store.delete(IDBKeyRange.upperBound([Date.now() - KEPT_MS]))).catch(console.warn);
