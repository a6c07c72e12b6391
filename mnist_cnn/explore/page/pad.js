// The drawing pad. Its state is either { image, ocrResult, isPhoto } or { strokes }, and Undo restores the previous one.
// A stroke is a list of [x, y] points, as fractions of the pad's width and height.

import { addDragListener, clamp, getElement } from "../shared/shared.js";

const STROKE_WIDTH_PIXELS = 14;
const KEY_STEP_PIXELS = 16;
const MAX_CLICK_DISTANCE = 0.02; // as a fraction of the pad's size; a longer movement is a stroke
const KEY_DIRECTIONS = { " ": [0, 0], ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };

/** `config` has the empty pad's `width`, `height` and `is_dark`. If it is null, the canvas only displays images.
 *  `onStrokeStart` is called when a stroke begins, and `onChange` after each completed change. `onClick(point)` is
 *  called for a click on a photo, or where `isSelectable(point)` is true. */
export function createPad(config, { onStrokeStart, onChange, isSelectable, onClick }) {
  const canvas = getElement("pad");
  const context = canvas.getContext("2d", { willReadFrequently: true });
  const undoStack = [];
  const getState = () => undoStack.at(-1);
  let activeStroke = null;

  function renderCanvas() {
    const { image, strokes, isPhoto } = getState();
    canvas.className = isPhoto ? "photo" : "";
    canvas.width = (image ?? config).width;
    canvas.height = (image ?? config).height;
    if (image) return context.drawImage(image, 0, 0);
    context.fillStyle = config.is_dark ? "black" : "white";
    context.fillRect(0, 0, canvas.width, canvas.height);
    context.fillStyle = config.is_dark ? "white" : "black";
    context.strokeStyle = context.fillStyle;
    context.lineWidth = STROKE_WIDTH_PIXELS;
    context.lineCap = "round";
    context.lineJoin = "round";
    for (const stroke of strokes) {
      const points = stroke.map(([x, y]) => [x * config.width, y * config.height]);
      context.beginPath();
      for (const point of points) context.lineTo(...point);
      context.stroke();
      // A path of zero length is not stroked, so a click needs a disk of its own.
      context.beginPath();
      context.arc(...points[0], STROKE_WIDTH_PIXELS / 2, 0, 2 * Math.PI);
      context.fill();
    }
  }

  function commitChange() {
    activeStroke = null;
    renderCanvas();
    getElement("undo").disabled = undoStack.length < 2;
    onChange();
  }

  function pushState(state) {
    undoStack.push(state);
    commitChange();
  }

  function undoChange() {
    if (undoStack.length < 2) return;
    undoStack.pop();
    commitChange();
  }

  function startStroke(point) {
    activeStroke = [point];
    undoStack.push({ strokes: [...(getState()?.strokes ?? []), activeStroke] });
    onStrokeStart();
    renderCanvas();
  }

  function extendStroke(point) {
    activeStroke.push(point);
    renderCanvas();
  }

  function endStroke() {
    if (activeStroke) commitChange();
  }

  const pad = { canvas, getState, pushState };
  getElement("undo").onclick = undoChange;
  addEventListener("keydown", (event) => event.key === "z" && (event.ctrlKey || event.metaKey) && undoChange());
  if (!config) {
    Object.assign(canvas, { role: "img", ariaLabel: "The image to classify" });
    canvas.removeAttribute("tabindex");
    getElement("clear").hidden = true;
    return pad;
  }

  // A press in a character's box is a click until it moves. Any other press starts a stroke, which replaces the
  // example image. It never replaces a photo, so that a swipe on one can scroll.
  let pressPoint;
  let isClick;
  addDragListener(canvas, {
    onStart(point) {
      pressPoint = point;
      isClick = getState()?.isPhoto || isSelectable(point);
      if (!isClick) startStroke(point);
    },
    onMove(point) {
      const distance = Math.hypot(point[0] - pressPoint[0], point[1] - pressPoint[1]);
      if (isClick && !getState().isPhoto && distance > MAX_CLICK_DISTANCE) {
        isClick = false;
        startStroke(pressPoint);
      }
      if (activeStroke) extendStroke(point);
    },
    onEnd: endStroke,
  });
  canvas.onclick = () => isClick && onClick(pressPoint);

  let cursor;
  function moveCursor(x, y) {
    cursor = [clamp(x, 0, 1), clamp(y, 0, 1)];
    getElement("cursor").style.left = `${100 * cursor[0]}%`;
    getElement("cursor").style.top = `${100 * cursor[1]}%`;
  }
  moveCursor(0.3, 0.2);
  canvas.onkeydown = (event) => {
    if (!(event.key in KEY_DIRECTIONS) || getState()?.isPhoto) return; // on a photo, these keys scroll
    event.preventDefault();
    if (event.key === " " && event.repeat) return; // a held Space would start and end strokes in turn
    const [dx, dy] = KEY_DIRECTIONS[event.key];
    moveCursor(cursor[0] + (dx * KEY_STEP_PIXELS) / config.width, cursor[1] + (dy * KEY_STEP_PIXELS) / config.height);
    if (event.key === " " && activeStroke) commitChange();
    else if (event.key === " ") startStroke(cursor);
    else if (activeStroke) extendStroke(cursor);
  };
  canvas.onblur = endStroke;

  getElement("clear").onclick = () => pushState({ strokes: [] });
  return pad;
}
