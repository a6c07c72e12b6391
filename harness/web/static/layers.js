// Shows each layer's activations as a mosaic. A click opens the feature map under the pointer in a dialog.

import { clamp, createElement, getElement, getRelativePosition } from "./shared.js";

const GAP_PIXELS = 1; // between the feature maps of a mosaic

const dialogContent = createElement("div", {});
const previousButton = createElement("button", {}, "Previous");
const nextButton = createElement("button", {}, "Next");
const closeButton = createElement("button", { onclick: () => dialog.close() }, "Close");
const dialogControls = createElement("div", { className: "controls" }, previousButton, nextButton, closeButton);
const dialog = createElement("dialog", {}, dialogContent, dialogControls);
document.body.append(dialog);

// Back, Undo and a paste change the input while the dialog is open.
const container = getElement("layers");
const closeStaleDialog = () => container.matches(".stale") && dialog.close();
new MutationObserver(closeStaleDialog).observe(container, { attributeFilter: ["class"] });

/** `layers` comes from `render_layers`. A fully connected one may also have `units`, a list of [name, value].
 *  `filters` maps a layer's name to an image URL for each of its filters. */
export function renderLayers(layers, filters = {}) {
  // Reusing the elements prevents flicker during a drag.
  if (container.children.length !== layers.length) container.replaceChildren(...layers.map(createFigure));
  layers.forEach((layer, index) => {
    const mosaic = container.children[index].querySelector("img");
    mosaic.src = layer.image;
    mosaic.parentElement.onclick = (event) => openDialog(layer, filters[layer.name], mosaic, event);
  });
}

/** Makes `layer`, the network's input or output, show the image at `url` instead of its three channels. It has no
 *  effect on a grayscale run, or if an edited model's layer does not have `imageShape`. */
export function useColorImage(layer, url, imageShape) {
  if (imageShape[2] !== 3 || layer.shape.join() !== imageShape.join()) return;
  layer.image = url;
  layer.isRgb = true;
}

function createFigure({ name, shape, description }) {
  const mosaic = createElement("img", { alt: `The activations of ${name}. Zoom in.` });
  const button = createElement("button", {}, mosaic);
  const caption = createElement("figcaption", {}, createElement("code", {}, name), ` ${shape.join("×")}`);
  return createElement("figure", {}, caption, button, createElement("p", { className: "hint" }, description));
}

/** Returns a canvas with a rectangle of `mosaic`, in its pixels. */
function cropMosaic(mosaic, left, top, width, height) {
  const canvas = createElement("canvas", { width, height });
  canvas.getContext("2d").drawImage(mosaic, -left, -top);
  return canvas;
}

/** Returns each unit's pixel of `mosaic` with its name and value. The largest is marked. */
function createUnitCells(units, mosaic) {
  const maximum = Math.max(...units.map(([, value]) => value));
  const cells = units.map(([name, value], index) => {
    const pixel = cropMosaic(mosaic, index % mosaic.naturalWidth, Math.floor(index / mosaic.naturalWidth), 1, 1);
    const caption = createElement("figcaption", {}, createElement("b", {}, name), value.toFixed(2));
    return createElement("figure", { className: value === maximum ? "marked" : "" }, pixel, caption);
  });
  return createElement("div", { className: "units" }, ...cells);
}

function openDialog({ name, shape, description, units, isRgb }, filterUrls, mosaic, event) {
  // A fully connected layer or an RGB image is treated as a single feature map.
  const isTiled = shape.length === 3 && !isRgb;
  const [height, width, mapCount] = isTiled ? shape : [mosaic.naturalHeight, mosaic.naturalWidth, 1];
  const columnCount = (mosaic.naturalWidth + GAP_PIXELS) / (width + GAP_PIXELS);
  const rowCount = (mosaic.naturalHeight + GAP_PIXELS) / (height + GAP_PIXELS);

  function showFeatureMap(index) {
    const left = (index % columnCount) * (width + GAP_PIXELS);
    const top = Math.floor(index / columnCount) * (height + GAP_PIXELS);
    const enlargement = units ? createUnitCells(units, mosaic) : cropMosaic(mosaic, left, top, width, height);
    const images = createElement("div", { className: "zoomed" }, enlargement);
    if (filterUrls) {
      images.append(createElement("figure", {}, "Its filter", createElement("img", { src: filterUrls[index], alt: "" })));
    }
    const title = mapCount > 1 ? `${name}, feature map ${index + 1} of ${mapCount}` : name;
    dialogContent.replaceChildren(createElement("h2", {}, title), images, createElement("p", {}, description));
    previousButton.onclick = () => showFeatureMap((index + mapCount - 1) % mapCount);
    nextButton.onclick = () => showFeatureMap((index + 1) % mapCount);
  }

  const isKeyboardClick = event.detail === 0;
  const [x, y] = isKeyboardClick ? [0, 0] : getRelativePosition(mosaic, event);
  const column = clamp(Math.floor(x * columnCount), 0, columnCount - 1);
  const row = clamp(Math.floor(y * rowCount), 0, rowCount - 1);
  previousButton.hidden = mapCount === 1;
  nextButton.hidden = mapCount === 1;
  dialog.showModal();
  showFeatureMap(Math.min(row * columnCount + column, mapCount - 1));
  dialog.querySelector(".marked")?.scrollIntoView({ block: "nearest" });
}
