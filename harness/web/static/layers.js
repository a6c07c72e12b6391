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

/** `layers` comes from `render_layers`. `filters` maps a layer's name to an image URL for each of its filters. */
export function renderLayers(layers, filters = {}) {
  const figures = getElement("layers").children;
  // Reusing the elements prevents flicker during a drag.
  if (figures.length !== layers.length) {
    getElement("layers").replaceChildren(...layers.map((layer) => createFigure(layer, filters[layer.name])));
  }
  layers.forEach(({ image }, index) => (figures[index].querySelector("img").src = image));
}

function createFigure(layer, filterUrls) {
  const { name, shape, description } = layer;
  const mosaic = createElement("img", { alt: `The activations of ${name}. Zoom in.` });
  const button = createElement("button", { onclick: (event) => openDialog(layer, filterUrls, mosaic, event) }, mosaic);
  const caption = createElement("figcaption", {}, createElement("code", {}, name), ` ${shape.join("×")}`);
  return createElement("figure", {}, caption, button, createElement("p", { className: "hint" }, description));
}

function openDialog({ name, shape, description }, filterUrls, mosaic, event) {
  // A fully connected layer is treated as a single feature map.
  const [height, width, mapCount] = shape.length === 3 ? shape : [mosaic.naturalHeight, mosaic.naturalWidth, 1];
  const columnCount = (mosaic.naturalWidth + GAP_PIXELS) / (width + GAP_PIXELS);
  const rowCount = (mosaic.naturalHeight + GAP_PIXELS) / (height + GAP_PIXELS);

  function showFeatureMap(index) {
    const canvas = createElement("canvas", { width, height });
    const left = (index % columnCount) * (width + GAP_PIXELS);
    const top = Math.floor(index / columnCount) * (height + GAP_PIXELS);
    canvas.getContext("2d").drawImage(mosaic, -left, -top);
    const images = createElement("div", { className: "zoomed" }, canvas);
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
}
