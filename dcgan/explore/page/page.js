// Shows a grid of samples, the selected sample with its activations and discriminator scores, and the grids saved in
// training. The URL's query string holds the whole state, so reloading, Back and a copied link all restore it.

import { renderLayers, useColorImage } from "../shared/layers.js";
import {
  addDragListener, clamp, createElement, createUpdater, fetchJson, fetchRun, formatPercent, getElement, renderBars,
} from "../shared/shared.js";

const MAX_LATENT_OFFSET = 3;
const DRAG_SCALE = 2; // the latent offset of a drag across the whole image
const SEED_COUNT = 2 ** 32;
const MAX_LARGE_NAME_LENGTH = 5; // longer class names get a smaller font
const MAX_FILE_LABEL_LENGTH = 40;
const NAVIGATION_KEY_PATTERN = /^(Arrow|Page|Home|End)/;
const SLIDER_IDS = ["dx", "dy", "blend"];
const SLIDER_DEFAULTS = { dx: 0, dy: 0, blend: 0 };

const run = await fetchRun();
const classNames = run.class_names; // empty for an unconditional run
const gridSize = run.grid_size;
const rowCount = classNames.length || gridSize; // over all pages
// The keys are the URL parameters. `towards` is the index of the target class, or -1 if the user has selected none.
const DEFAULT_STATE = { seed: 0, page: 0, cell: 0, ...SLIDER_DEFAULTS, towards: -1, step: run.steps[0] ?? 0 };
let state;

const toQuery = (parameters) => new URLSearchParams(parameters);
const getSourceClass = () => state.page * gridSize + Math.floor(state.cell / gridSize);
const hasValidTarget = () => state.towards >= 0 && state.towards !== getSourceClass();
const getTargetClass = () => (hasValidTarget() ? state.towards : (getSourceClass() + 1) % rowCount);
const listCellButtons = () => [...getElement("grid").querySelectorAll("button")];
const formatScore = (score) => (run.is_score_probability ? formatPercent(score) : score.toFixed(2));

const updateGrid = createUpdater(["grid", "save-grid"], async () => {
  const { seed, page } = state;
  const { rows, image } = await fetchJson(`grid?${toQuery({ seed, page })}`);
  setDownload("save-grid", image, "grid", rowCount > gridSize ? { seed, page } : { seed });
  renderGrid("grid", rows, image).forEach((rowElement, rowIndex) => {
    const buttons = Array.from({ length: gridSize }, (_, column) => createElement("button", {
      ariaLabel: `${classNames[rows[rowIndex]] ?? `Row ${rowIndex + 1}`}, sample ${column + 1}`,
      onclick: () => commitState({ cell: rowIndex * gridSize + column, ...SLIDER_DEFAULTS }),
    }));
    rowElement.append(createElement("div", { className: "cells" }, ...buttons));
  });
  renderControls();
});

const updateSample = createUpdater(["sample", "save-sample", "layers", "discriminator"], async () => {
  const { seed, page, cell, dx, dy, blend } = state;
  const targetClass = getTargetClass();
  const sampleClass = blend > 0.5 ? targetClass : getSourceClass();
  // The file name omits the settings that have no effect.
  const label = classNames[getSourceClass()]?.slice(0, MAX_FILE_LABEL_LENGTH);
  const settings = { ...(label && { label }), seed, ...(page && { page }), cell };
  Object.assign(settings, dx && { dx }, dy && { dy }, blend && { towards: targetClass, blend });

  const response = await fetchJson(`sample?${toQuery({ seed, page, cell, dx, dy, blend, towards: targetClass })}`);
  getElement("sample").src = response.image;
  setDownload("save-sample", response.image, "sample", settings);
  useColorImage(response.layers.at(-1), response.image, run.image_shape);
  renderLayers(response.layers);
  getElement("score-summary").textContent = response.score_error ?? describeScores(sampleClass, response.scores);
  renderScores(sampleClass, response.scores);
});

const updateSavedGrid = createUpdater(["saved-grid"], async () => {
  const { rows, image } = await fetchJson(`training?${toQuery({ step: state.step, page: state.page })}`);
  renderGrid("saved-grid", rows, image);
});

/** Points the link `id` at `url`, with a file name such as dcgan-1_sample_label=3_seed=0_cell=34.png. */
function setDownload(id, url, kind, settings) {
  const parts = Object.entries(settings).map(([key, value]) => `${key}=${value}`);
  getElement(id).href = url;
  getElement(id).download = `${[run.directory_name, kind, ...parts].join("_")}.png`;
}

/** Shows each row of `imageUrl` beside the name of its class in `rows`, and returns the rows' elements. */
function renderGrid(id, rows, imageUrl) {
  const rowElements = rows.map((_, index) => {
    const image = createElement("img", { src: imageUrl, alt: "" });
    image.style.objectPosition = `0 ${(100 * index) / Math.max(1, rows.length - 1)}%`; // crops it to one row
    return createElement("div", {}, image);
  });
  const labels = rows.map((row) => createElement("b", {}, classNames[row] ?? ""));
  getElement(id).replaceChildren(...labels.flatMap((label, index) => [label, rowElements[index]]));
  getElement(id).classList.toggle("long-names", classNames.some((name) => name.length > MAX_LARGE_NAME_LENGTH));
  getElement(id).classList.toggle("unlabeled", !classNames.length);
  return rowElements;
}

/** `scores` has the score for each class index. An unconditional run has one entry. */
function describeScores(sampleClass, scores) {
  if (scores.length === 1) return `The sample scores ${formatScore(scores[0])}.`;
  const matchedScore = scores[sampleClass];
  const mismatchedMean = (scores.reduce((sum, score) => sum + score) - matchedScore) / (scores.length - 1);
  return `With its own label, ${classNames[sampleClass]}, the sample scores ${formatScore(matchedScore)}. ` +
    `Mismatched labels average ${formatScore(mismatchedMean)}.`;
}

function renderScores(sampleClass, scores) {
  // Raw scores have no fixed range, so their bars run from the lowest to the highest.
  const [minimum, maximum] = run.is_score_probability ? [0, 1] : [Math.min(...scores), Math.max(...scores)];
  renderBars("scores", scores.map((score, index) => ({
    name: classNames[index] ?? "",
    length: (score - minimum) / (maximum - minimum || 1),
    text: formatScore(score),
    isMarked: index === sampleClass,
  })));
  getElement("scores").hidden = scores.length < 2;
  getElement("label-hint").hidden = scores.length < 2;
  // With many classes the list scrolls. scrollIntoView would also scroll the page.
  const list = getElement("scores");
  list.scrollTop = list.querySelector(".marked")?.offsetTop - list.clientHeight / 2;
}

function renderControls() {
  listCellButtons().forEach((button, cell) => {
    button.setAttribute("aria-pressed", cell === state.cell);
    button.tabIndex = cell === state.cell ? 0 : -1; // roving tabindex: one Tab stop, then the arrow keys
  });
  for (const id of [...SLIDER_IDS, "page"]) getElement(id).value = state[id];
  getElement("source-class").textContent = classNames[getSourceClass()];
  getElement("target-class").value = getTargetClass();
  for (const option of getElement("target-class").options) option.disabled = +option.value === getSourceClass();
  getElement("step").value = run.steps.indexOf(state.step);
  getElement("step-number").textContent = state.step.toLocaleString("en");
}

/** Applies `changes` to the state, and requests whatever depends on them. */
function setState(changes) {
  const changedKeys = Object.keys(changes).filter((key) => changes[key] !== state?.[key]);
  state = { ...state, ...changes };
  renderControls();
  if (changedKeys.includes("seed") || changedKeys.includes("page")) updateGrid();
  if (changedKeys.some((key) => key !== "step")) updateSample();
  if (run.steps.length && (changedKeys.includes("step") || changedKeys.includes("page"))) updateSavedGrid();
}

const formatSearch = () => `?${toQuery(Object.entries(state).filter(([key, value]) => value !== DEFAULT_STATE[key]))}`;

// Consecutive navigation keys in one control are one gesture, and share one history entry.
let keyboardControl = null; // the control that the latest input went to, if that was a navigation key
let historyControl = null; // `keyboardControl` when the current history entry was written
addEventListener("pointerdown", () => (keyboardControl = null), { capture: true });
addEventListener("keydown", ({ key, target }) => {
  keyboardControl = NAVIGATION_KEY_PATTERN.test(key) ? target.closest("[id]") : null;
}, { capture: true });

/** Calls `setState`, and records the state in the history. A slider or a drag commits when it is released. */
function commitState(changes = {}) {
  setState(changes);
  if (formatSearch() === (location.search || "?")) return;
  if (keyboardControl && keyboardControl === historyControl) history.replaceState(null, "", formatSearch());
  else history.pushState(null, "", formatSearch());
  historyControl = keyboardControl;
}

/** Reads the state from the URL. A value that is invalid for this run is replaced by its default. */
function loadStateFromUrl() {
  const query = toQuery(location.search);
  function parseValue(key, isValid) {
    const value = Number(query.get(key) || NaN);
    return isValid(value) ? value : DEFAULT_STATE[key];
  }
  const parseIndex = (key, count) => parseValue(key, (value) => Number.isInteger(value) && value >= 0 && value < count);
  const parseOffset = (key) => parseValue(key, (value) => Math.abs(value) <= MAX_LATENT_OFFSET);
  const page = parseIndex("page", rowCount / gridSize);
  setState({
    seed: parseIndex("seed", SEED_COUNT),
    page,
    cell: parseIndex("cell", gridSize * Math.min(gridSize, rowCount - page * gridSize)),
    dx: parseOffset("dx"),
    dy: parseOffset("dy"),
    blend: parseValue("blend", (value) => classNames.length > 1 && value >= 0 && value <= 1),
    towards: parseIndex("towards", classNames.length),
    step: parseValue("step", (value) => run.steps.includes(value)),
  });
  if (location.search) history.replaceState(null, "", formatSearch());
  historyControl = null;
}

getElement("grid").onkeydown = (event) => {
  const offset = { ArrowLeft: -1, ArrowRight: 1, ArrowUp: -gridSize, ArrowDown: gridSize }[event.key];
  const button = listCellButtons()[state.cell + offset];
  if (!button || event.altKey || event.metaKey) return; // with those, an arrow key is Back or Forward
  event.preventDefault();
  button.click();
  button.focus();
};

let dragOrigin;
const roundOffset = (offset) => Math.round(100 * clamp(offset, -MAX_LATENT_OFFSET, MAX_LATENT_OFFSET)) / 100;
addDragListener(getElement("sample"), {
  onStart([x, y]) {
    dragOrigin = { dx: state.dx - DRAG_SCALE * x, dy: state.dy - DRAG_SCALE * y };
  },
  onMove([x, y]) {
    setState({ dx: roundOffset(dragOrigin.dx + DRAG_SCALE * x), dy: roundOffset(dragOrigin.dy + DRAG_SCALE * y) });
  },
  onEnd: commitState,
});

for (let first = 0; first < classNames.length; first += gridSize) {
  const last = Math.min(first + gridSize, classNames.length) - 1;
  const page = first / gridSize;
  getElement("page").add(new Option(`Page ${page + 1}: ${classNames[first]} to ${classNames[last]}`, page));
}
classNames.forEach((name, index) => getElement("target-class").add(new Option(name, index)));
getElement("run").textContent = run.name;
getElement("page").hidden = rowCount <= gridSize;
getElement("label-controls").hidden = classNames.length < 2;
getElement("probability-hint").hidden = !run.is_score_probability;
getElement("raw-score-hint").hidden = run.is_score_probability;
getElement("training").hidden = !run.steps.length;
getElement("step").max = run.steps.length - 1;

for (const id of SLIDER_IDS) getElement(id).oninput = ({ target }) => setState({ [id]: +target.value });
for (const id of [...SLIDER_IDS, "step"]) getElement(id).onchange = () => commitState();
getElement("step").oninput = ({ target }) => {
  setState({ step: run.steps[target.value] });
  getElement("training").scrollIntoView({ block: "nearest" });
};
getElement("target-class").onchange = ({ target }) => commitState({ towards: +target.value });
getElement("page").onchange = ({ target }) => commitState({ page: +target.value, cell: 0, ...SLIDER_DEFAULTS });
getElement("resample").onclick = () => commitState({ seed: (state.seed + 1) % SEED_COUNT, ...SLIDER_DEFAULTS });
addEventListener("popstate", loadStateFromUrl);
loadStateFromUrl();
