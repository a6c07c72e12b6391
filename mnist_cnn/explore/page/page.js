// Sends each state of the pad to the server for OCR, and shows the activations for the selected character.

import { renderLayers, useColorImage } from "../shared/layers.js";
import {
  createElement, createUpdater, fetchJson, fetchRun, formatPercent, getElement, markStale, renderBars, showError,
  showStatus,
} from "../shared/shared.js";
import { createPad } from "./pad.js";

const MAX_UNSORTED_CLASSES = 12; // with more classes, the bars are sorted by probability
const MAX_LARGE_TEXT_LENGTH = 12; // longer text gets a smaller font
const MAX_UNEXPLAINED_DIFFERENCE = 0.01; // between a confidence and its class probability
const RESULT_IDS = ["boxes", "result", "character", "layers"];

const run = await fetchRun();
const decodeDataUrl = (url) => Uint8Array.from(atob(url.split(",")[1]), (byte) => byte.charCodeAt(0));
let ocrResult = { characters: [] };
let selectedCharacter = null; // null while the text is stale, and undefined if it is empty
let latestUpload = null; // the file, and the state of the pad when it was opened

const updateText = createUpdater(["boxes", "result"], async () => {
  const state = pad.getState();
  const result = state.ocrResult ?? (await fetchJson("read", decodeDataUrl(pad.canvas.toDataURL())));
  if (state !== pad.getState()) return false;
  ocrResult = result;
  renderBoxes();
  renderText(state);
  selectCharacter(state.image ? 0 : result.characters.length - 1);
});

const updateCharacter = createUpdater(["character", "layers"], async () => {
  const character = selectedCharacter;
  if (character === null) return false;
  const response = character && (await fetchJson("inspect", decodeDataUrl(character.image)));
  if (character !== selectedCharacter) return false;
  getElement("character").hidden = !character;
  getElement("layers").hidden = !character;
  if (!character) return;
  getElement("input").src = character.image;
  getElement("prediction").textContent = describePrediction(character, response.probabilities);
  const rows = response.probabilities.map((probability, index) => (
    { name: run.class_names[index], length: probability, text: formatPercent(probability) }));
  if (rows.length > MAX_UNSORTED_CLASSES) rows.sort((a, b) => b.length - a.length);
  renderBars("probabilities", rows);
  const { layers, last_layer_values } = response;
  useColorImage(layers[0], character.image, run.image_shape);
  // In an edited model, the logits may be computed after the last scope.
  if (last_layer_values.length === run.class_names.length && layers.at(-1).shape.length === 1) {
    layers.at(-1).units = last_layer_values.map((logit, index) => [run.class_names[index], logit]);
  }
  renderLayers(layers, run.filters);
});

const uploadLatestFile = createUpdater([], async () => {
  const upload = latestUpload;
  const { file, padState } = upload;
  if (file.size > run.max_upload_bytes) throw new Error(run.upload_limit_message);
  const bytes = await file.arrayBuffer().catch(() => {
    throw new Error(`${file.name} is a directory, or a file that cannot be opened. Choose one image file.`);
  });
  showStatus(file.name ? `Reading ${file.name}…` : "");
  const result = await fetchJson("read?preview", bytes).finally(() => showStatus(""));
  const image = createElement("img", { src: result.preview });
  await image.decode();
  if (upload !== latestUpload || padState !== pad.getState()) return;
  pad.pushState({ image, ocrResult: result, isPhoto: file instanceof File || !run.has_pad });
});

const pad = createPad(run.has_pad ? run.pad : null, {
  onStrokeStart() {
    selectedCharacter = null;
    getElement("boxes").replaceChildren();
    markStale(RESULT_IDS);
  },
  onChange() {
    selectedCharacter = null;
    showError("");
    markStale(RESULT_IDS);
    updateText();
  },
  // If the run reads an image as one character, there is nothing to select, and a dot may belong inside the box.
  isSelectable: (point) => !run.is_single_character && listCurrentBoxes().some((box) => containsPoint(box, point)),
  onClick([x, y]) {
    // On a photo, a click outside every box selects the nearest one.
    const boxes = listCurrentBoxes();
    const hitBoxes = boxes.filter((box) => containsPoint(box, [x, y]));
    const getDistance = ([left, top, right, bottom]) =>
      Math.hypot(((left + right) / 2 - x) * ocrResult.width, ((top + bottom) / 2 - y) * ocrResult.height);
    const [nearest] = [...(hitBoxes.length ? hitBoxes : boxes)].sort((a, b) => getDistance(a) - getDistance(b));
    if (nearest) selectCharacter(boxes.indexOf(nearest));
  },
});

const containsPoint = ([left, top, right, bottom], [x, y]) => left <= x && x <= right && top <= y && y <= bottom;

/** Converts a box from pixels of the image to fractions of its width and height. */
function normalizeBox([left, top, right, bottom]) {
  const { width, height } = ocrResult;
  return [left / width, top / height, right / width, bottom / height];
}

/** Returns each character's normalized box, or none while the result is stale. */
function listCurrentBoxes() {
  return getElement("boxes").matches(".stale") ? [] : ocrResult.characters.map(({ box }) => normalizeBox(box));
}

function describePrediction({ label, confidence, is_low_confidence, doubt }, probabilities) {
  const probability = probabilities[run.class_names.indexOf(label)];
  const sentences = [`“${label}”, with confidence ${formatPercent(confidence)}.`];
  if (is_low_confidence) sentences.push(`It is low because ${doubt}.`);
  if (probability === undefined) {
    sentences.push("Punctuation is recognized by its size and position, not by the network.");
  } else if (!is_low_confidence && Math.abs(confidence - probability) > MAX_UNEXPLAINED_DIFFERENCE) {
    sentences.push("Unlike the bar, it also counts other segmentations and rescaled views of the image.");
  }
  return sentences.join(" ");
}

function renderBoxes() {
  const { characters, rejected_boxes } = ocrResult;
  function createBox(box, className) {
    const [left, top, right, bottom] = normalizeBox(box);
    const element = createElement("div", { className });
    element.style.inset = [top, 1 - right, 1 - bottom, left].map((margin) => `calc(${100 * margin}% - 3px)`).join(" ");
    return element;
  }
  getElement("boxes").replaceChildren(
    ...characters.map(({ box, is_low_confidence }) => createBox(box, is_low_confidence ? "low-confidence" : "")),
    ...rejected_boxes.map((box) => createBox(box, "rejected")),
  );
}

function renderText(padState) {
  const { characters, rejected_boxes } = ocrResult;
  const text = getElement("text");
  const nodes = characters.flatMap(({ separator, label, is_low_confidence }, index) => {
    const className = is_low_confidence ? "low-confidence" : "";
    const properties = { role: "button", className, onclick: () => selectCharacter(index) };
    return [separator, createElement("span", properties, label)];
  });
  text.replaceChildren(...nodes);
  text.classList.toggle("long", text.textContent.length > MAX_LARGE_TEXT_LENGTH || text.textContent.includes("\n"));
  getElement("copy").hidden = !characters.length;
  getElement("copy").textContent = "Copy";

  let note = "";
  if (rejected_boxes.length) {
    note = `${rejected_boxes.length} region${rejected_boxes.length > 1 ? "s" : ""}, shaded in red, could not be read.`;
  } else if (!characters.length) {
    const blankImageNote = run.has_pad ? "No text was found in the image." : "The image is blank.";
    note = padState.image ? blankImageNote : "Nothing to read yet.";
  }
  getElement("result-note").textContent = note;
}

function selectCharacter(selectedIndex) {
  [...getElement("text").children].forEach((span, index) => {
    const isSelected = index === selectedIndex;
    span.setAttribute("aria-pressed", isSelected);
    span.tabIndex = isSelected ? 0 : -1; // roving tabindex: one Tab stop, then the arrow keys
    getElement("boxes").children[index]?.classList.toggle("selected", isSelected);
  });
  selectedCharacter = ocrResult.characters[selectedIndex];
  updateCharacter();
}

function openFirstFile([file]) {
  if (!file) return showError("That is not a file. Drop, paste or choose an image file.");
  showError("");
  latestUpload = { file, padState: pad.getState() };
  uploadLatestFile();
}

getElement("text").onkeydown = (event) => {
  const offset = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
  const span = getElement("text").children[ocrResult.characters.indexOf(selectedCharacter) + offset];
  span?.click();
  span?.focus();
};
getElement("copy").onclick = async () => {
  await navigator.clipboard.writeText(ocrResult.characters.map(({ separator, label }) => separator + label).join(""));
  getElement("copy").textContent = "Copied";
};
getElement("choose").onclick = () => getElement("file").click();
getElement("file").onchange = ({ target }) => {
  openFirstFile(target.files);
  target.value = ""; // so that choosing the same file fires another change event
};
addEventListener("paste", (event) => openFirstFile(event.clipboardData.files));
addEventListener("dragover", (event) => event.preventDefault());
addEventListener("drop", (event) => {
  event.preventDefault();
  openFirstFile(event.dataTransfer.files);
});

getElement("run").textContent = run.name;
getElement("input-size").textContent = run.image_shape.slice(0, 2).join("×");
getElement("pad-hint").hidden = !run.has_pad;
getElement("upload-hint").hidden = run.has_pad;
openFirstFile([new Blob([decodeDataUrl(run.example)])]);
