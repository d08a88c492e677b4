// Calls to the server. While it is away they are sent again and again, so every view recovers by itself.

import { notify, sleep } from "./dom.js";

const AWAY = "The server does not answer. Is “anytok ui” still running?";
// What a proxy says when the server behind it is away.
const AWAY_STATUSES = [502, 503, 504];
const FIRST_TIMEOUT_MS = 60_000, LONGEST_PAUSE_MS = 2000;

/** The body of the reply, or null if the server is away. */
async function attempt(path, body, signal) {
  const options = body && { method: "POST", headers: { "content-type": "application/json" }, body };
  let response, text;
  try {
    response = await fetch(path, { ...options, signal });
    text = await response.text();
  } catch {
    return null;
  }
  if (response.ok) return text;
  if (AWAY_STATUSES.includes(response.status)) return null;
  const explained = await new Response(text).json().catch(() => ({}));
  throw new Error(explained.error ?? `The server failed with status ${response.status}.`);
}

let retrying = 0;
function countRetrying(change) {
  retrying += change;
  notify("away", retrying ? `${AWAY} Trying again…` : "");
}

async function untilAnswered(path, body) {
  let reply = await attempt(path, body, AbortSignal.timeout(FIRST_TIMEOUT_MS));
  if (reply !== null) return reply;
  countRetrying(1);
  try {
    // The timeout grows, so that a job that is merely long gets done.
    for (let tries = 2; reply === null; tries++) {
      await sleep(Math.min(100 * tries, LONGEST_PAUSE_MS));
      reply = await attempt(path, body, AbortSignal.timeout(FIRST_TIMEOUT_MS * tries));
    }
    return reply;
  } finally {
    countRetrying(-1);
  }
}

export const setup = JSON.parse(await untilAnswered("api/setup"));

export const TOO_LARGE = `That is over the limit of ${setup.limits.request_bytes >> 20} MiB. Use “anytok compare --file”.`;

function encoded(request) {
  const body = new TextEncoder().encode(JSON.stringify(request));
  if (body.length > setup.limits.request_bytes) throw new Error(TOO_LARGE);
  return body;
}

export const ask = async (path, request) => JSON.parse(await untilAnswered(path, encoded(request)));

/** For a copy or an export, which should not happen minutes after the click. It gives the reply unparsed. */
export async function askOnce(path, request) {
  const reply = await attempt(path, encoded(request));
  if (reply === null) throw new Error(AWAY);
  return reply;
}
