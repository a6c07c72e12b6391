// DOM and HTTP helpers for both pages. Text from a run or a file is only ever inserted as a text node.

const REQUEST_TIMEOUT_MS = 30_000;
const SLOW_RESPONSE_MS = 1000;
const RETRY_INTERVAL_MS = 1000;
const WAITING_MESSAGE = "Waiting for the server…";
const NO_RESPONSE_MESSAGE = "The server does not respond. Is the explore command still running?";
const OTHER_RUN_MESSAGE = "This URL now serves another run. Reload the page.";
let runId; // the X-Run header of the first response

export const getElement = (id) => document.getElementById(id);
export const formatPercent = (fraction) => `${(100 * fraction).toFixed(1)}%`;
export const clamp = (value, minimum, maximum) => Math.min(Math.max(value, minimum), maximum);

export function createElement(tag, properties, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

/** The server is down or serves another run, so the same request may succeed later. */
class ConnectionError extends Error {}

/** Shows a neutral progress message. The empty string hides it. */
export function showStatus(text) {
  getElement("status").textContent = text;
}

/** Shows an error message. The empty string hides it. */
export function showError(text) {
  const bar = getElement("error");
  if (bar.textContent !== text) bar.textContent = text; // a screen reader would announce every retry
}

/** Returns the parsed response, or throws an Error for the user. With a `body`, the request is a POST. */
export async function fetchJson(path, body) {
  const timer = setTimeout(() => getElement("status").textContent || showStatus(WAITING_MESSAGE), SLOW_RESPONSE_MS);
  const signal = AbortSignal.timeout(REQUEST_TIMEOUT_MS);
  let response, json;
  try {
    response = await fetch(path, { method: body ? "POST" : "GET", body, signal });
    json = await response.json();
  } catch {
    throw new ConnectionError(NO_RESPONSE_MESSAGE);
  } finally {
    clearTimeout(timer);
    if (getElement("status").textContent === WAITING_MESSAGE) showStatus("");
  }
  runId ??= response.headers.get("X-Run");
  if (response.headers.get("X-Run") !== runId) throw new ConnectionError(OTHER_RUN_MESSAGE);
  if ([NO_RESPONSE_MESSAGE, OTHER_RUN_MESSAGE].includes(getElement("error").textContent)) showError("");
  if (!response.ok) throw new Error(json.error);
  return json;
}

/** Sets whether the elements with these ids show the response to an outdated request.
 *  A stale element ignores clicks and its buttons look disabled at once. It fades after a delay (see shared.css). */
export function markStale(ids, isStale = true) {
  for (const element of ids.map(getElement)) {
    element.classList.toggle("stale", isStale);
    element.ariaDisabled = isStale;
  }
}

function blockStaleEvent(event) {
  if (!event.target.closest(".stale")) return;
  event.preventDefault();
  event.stopPropagation();
}
for (const type of ["click", "auxclick", "contextmenu"]) addEventListener(type, blockStaleEvent, { capture: true });

function restartFadeDelay(ids) {
  for (const animation of ids.flatMap((id) => getElement(id).getAnimations())) animation.currentTime = 0;
}

/** Returns a function that runs the async `update` serially, so that a late response never replaces a newer one.
 *  Calls made while it runs are coalesced into one, and after a ConnectionError it is retried.
 *  The elements with `ids` are stale until it succeeds with no call pending. It returns false to discard a response.
 *  Its error stays in the error bar until it succeeds. */
export function createUpdater(ids, update) {
  let isRunning = false;
  let isPending = false;
  let errorMessage = null;
  return async () => {
    isPending = true;
    markStale(ids);
    if (isRunning) return;
    isRunning = true;
    while (isPending) {
      isPending = false;
      try {
        const isDiscarded = (await update()) === false;
        if (!isDiscarded) markStale(ids, isPending);
        restartFadeDelay(ids); // during a drag, another call is always pending
        if (getElement("error").textContent === errorMessage) showError("");
        errorMessage = null;
      } catch (error) {
        errorMessage = error.message;
        showError(errorMessage);
        if (error instanceof ConnectionError) {
          isPending = true;
          await new Promise((resolve) => setTimeout(resolve, RETRY_INTERVAL_MS));
        }
      }
    }
    isRunning = false;
  };
}

/** Resolves to the response of /run. Until then the page is stale, and errors are handled as for any other request. */
export function fetchRun() {
  return new Promise((resolve) => createUpdater(["main"], async () => resolve(await fetchJson("run")))());
}

/** Draws a bar chart in the element `id`.
 *  Each row has a `name`, a bar `length` from 0 to 1, the `text` beside the bar, and optionally `isMarked`. */
export function renderBars(id, rows) {
  const createCells = ({ name, length, text, isMarked }) => [
    createElement("b", { className: isMarked ? "marked" : "" }, name),
    createElement("progress", { value: length, ariaHidden: "true" }),
    createElement("span", {}, text),
  ];
  getElement(id).replaceChildren(...rows.flatMap(createCells));
}

/** Returns a pointer event's [x, y] as fractions of the width and height of `target`. */
export function getRelativePosition(target, event) {
  const { left, top, width, height } = target.getBoundingClientRect();
  return [(event.clientX - left) / width, (event.clientY - top) / height];
}

/** Tracks one mouse, pen or touch pointer from press to release. `onStart` and `onMove` get its relative position. */
export function addDragListener(target, { onStart, onMove, onEnd }) {
  let pointerId = null;
  target.onpointerdown = (event) => {
    if (pointerId !== null || event.button) return;
    pointerId = event.pointerId;
    target.setPointerCapture(pointerId);
    onStart(getRelativePosition(target, event));
  };
  target.onpointermove = (event) => {
    if (event.pointerId === pointerId) onMove(getRelativePosition(target, event));
  };
  target.onpointerup = target.onpointercancel = target.onlostpointercapture = (event) => {
    if (event.pointerId !== pointerId) return;
    pointerId = null;
    onEnd();
  };
  // Otherwise a fast stroke starts a fling gesture, and the browser consumes the next tap to stop it.
  const preventFling = (event) => getComputedStyle(target).touchAction === "none" && event.preventDefault();
  target.addEventListener("touchmove", preventFling, { passive: false });
}
