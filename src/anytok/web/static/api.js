// Calls to the server.

export const setup = await (await fetch("api/setup")).json();

export const TOO_LARGE = `That is over the limit of ${setup.limits.request_bytes >> 20} MiB. Use “anytok compare --file”.`;

export async function post(path, request) {
  const body = new TextEncoder().encode(JSON.stringify(request));
  if (body.length > setup.limits.request_bytes) throw new Error(TOO_LARGE);
  const response = await fetch(path, { method: "POST", headers: { "content-type": "application/json" }, body }).catch(() => {
    throw new Error("The server does not answer. Is “anytok ui” still running?");
  });
  if (response.ok) return response;
  const explained = await response.json().catch(() => ({}));
  throw new Error(explained.error ?? `The server failed with status ${response.status}.`);
}

export const ask = async (path, request) => (await post(path, request)).json();

const MOST_IN_FLIGHT = 2;

/**
 * A function that brings a view up to date with `current()`, the request for the present state.
 * Calls that come faster than replies are merged, and a reply is dropped if a newer one is on show.
 */
export function follower(path, current, show, fail) {
  let sent = 0, shown = 0, inFlight = 0, isBehind = false;
  return async function update() {
    isBehind = inFlight >= MOST_IN_FLIGHT;
    if (isBehind) return;
    const serial = ++sent, request = current();
    inFlight++;
    const paint = await ask(path, request).then((reply) => () => show(reply, request), (error) => () => fail(error));
    inFlight--;
    if (isBehind) update();
    if (serial > shown) {
      shown = serial;
      paint();
    }
  };
}
