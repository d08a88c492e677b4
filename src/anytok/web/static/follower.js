// Keeps a view up to date with the state, and marks it whenever it is not.

const MOST_IN_FLIGHT = 2;
// A shorter wait would only flicker.
const STALE_AFTER_MS = 400;

/**
 * Returns the function to call after a change. `ask()` gets the reply for the present state, and `show(reply)` or
 * `fail(error)` draws it in `views`. Calls that come faster than replies are merged, and a late reply is dropped.
 */
export function follower(views, { ask, show, fail }) {
  let wanted = 0, sent = 0, shown = 0, inFlight = 0, timer;
  const mark = (isStale) => views.forEach((view) => view.classList.toggle("stale", isStale));

  async function send() {
    if (sent === wanted || inFlight >= MOST_IN_FLIGHT) return;
    const serial = (sent = wanted);
    inFlight++;
    const { reply, error } = await ask().then((reply) => ({ reply }), (error) => ({ error }));
    inFlight--;
    send();
    if (serial < shown) return;
    shown = serial;
    if (error) fail(error);
    else show(reply);
    clearTimeout(timer);
    timer = undefined;
    if (error || shown === wanted) mark(Boolean(error));
    noteWaiting();
  }

  function noteWaiting() {
    for (const view of views) view.ariaBusy = shown < wanted;
    if (shown < wanted) timer ??= setTimeout(() => mark(true), STALE_AFTER_MS);
  }

  return () => {
    wanted++;
    noteWaiting();
    send();
  };
}
