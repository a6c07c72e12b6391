"""The HTTP routes of the classifier's page."""

from pathlib import Path
from typing import Callable, Dict, List

import numpy as np
from flask import Flask, request
from PIL import Image, ImageOps

from harness.data.dataset import load_dataset
from harness.errors import UserError
from harness.imaging.conversion import convert_image, stretch_binary_image
from harness.imaging.decoding import open_image
from harness.imaging.grids import make_grid
from harness.ocr.confidence import CONFIDENCE_THRESHOLD
from harness.ocr.pipeline import read_page
from harness.preprocessing.config import MNIST_SHAPE
from harness.runs.datasets import load_run_dataset
from harness.runs.layers import find_layers
from harness.web import server
from harness.web.views import decode_pixels, encode_data_url, render_layers
from mnist_cnn.inference import Classifier

DEFAULT_PORT = 8280
UPLOAD_NAME = "The file"  # in error messages
PAD_HEIGHT_PIXELS = 320
MAX_PREVIEW_PIXELS = 1280  # along the longer side
EXAMPLE_WIDTH_PIXELS = 96  # three characters and a margin, before upscaling
LAYER_DESCRIPTIONS = {
    "reshape": "The input vector as an image: height, width and channels.",
    "conv1": "Each feature map is bright where the image matches one 5×5 filter, such as an edge.",
    "pool1": "Max pooling halves each feature map: a 2×2 block keeps its largest activation.",
    "conv2": "Each feature map combines all of pool1's, so it responds to a larger pattern.",
    "pool2": "Max pooling halves the feature maps again.",
    "fc1": "Fully connected: each pixel is one unit, whose input is all of pool2.",
    "dropout1": "Dropout zeroes random units in training. At inference it changes nothing.",
    "fc2": "Fully connected: one logit per class, in order. Softmax turns them into probabilities.",
}


def create_app(classifier: Classifier) -> Flask:
    """Creates the app that serves the page for `classifier`."""
    app = server.create_app(Path(__file__).parent / "page", classifier.weights, DEFAULT_PORT)
    preprocessing = classifier.run.config.preprocessing
    compute_activations = _build_activations_function(classifier)
    example = _create_example_image(classifier)
    filters = _render_filters(classifier)

    @app.get("/run")
    def get_run() -> dict:
        """The data that the page needs once, when it loads."""
        return {
            "name": str(classifier.run),
            "class_names": classifier.class_names,
            "is_single_character": preprocessing.kind == "plain" or preprocessing.multi_component,
            "filters": filters,
            "example": encode_data_url(example),
            "image_shape": preprocessing.image_shape,
            "has_pad": preprocessing.image_shape == MNIST_SHAPE,  # any other shape is for photos
            "pad": {
                "width": example.shape[1],
                "height": PAD_HEIGHT_PIXELS,
                "is_dark": bool(np.median(example[0]) < 128),
            },
            "max_upload_bytes": server.MAX_UPLOAD_BYTES,
            "upload_limit_message": server.UPLOAD_LIMIT_MESSAGE,
        }

    @app.post("/read")
    def read_image() -> dict:
        """Runs OCR on the image file in the request body. `?preview` also returns it as a PNG."""
        content = request.get_data()
        result = classifier.recognize_pages([read_page(content, UPLOAD_NAME, preprocessing)])[0]
        characters = [
            {
                **vars(character),
                "image": encode_data_url(character.image),
                "separator": separator,
                "is_low_confidence": character.confidence < CONFIDENCE_THRESHOLD,
            }
            for character, separator in zip(result, result.separators)
        ]
        response: dict = {"characters": characters, "rejected_boxes": result.unread}
        with open_image(content, UPLOAD_NAME) as upload:
            image = convert_image(upload, preprocessing.pillow_mode, preprocessing.background_level)
            image = stretch_binary_image(image)
        response["width"], response["height"] = image.size
        if "preview" in request.args:  # browsers cannot display some formats, such as TIFF
            size = np.clip(max(image.size), PAD_HEIGHT_PIXELS, MAX_PREVIEW_PIXELS)
            response["preview"] = encode_data_url(np.asarray(ImageOps.contain(image, (size, size))))
        return response

    @app.post("/inspect")
    def get_activations() -> dict:
        """The probabilities and activations for the network input in the request body, a PNG."""
        image = decode_pixels(request.get_data(), preprocessing.pillow_mode, UPLOAD_NAME)
        activations = compute_activations(image)
        *_, last_layer = activations.values()
        return {
            "probabilities": classifier.predict(image[None])[0].tolist(),
            "layers": render_layers(activations, LAYER_DESCRIPTIONS),
            "last_layer_values": last_layer.ravel().tolist(),
        }

    return app


def _build_activations_function(classifier: Classifier) -> Callable[[np.ndarray], dict]:
    """Returns a function from one uint8 image to the output of each scope of `deepnn`.

    It runs the unoptimized graph, since the optimized one keeps only the hidden layers' outputs.
    """
    graph = classifier.graph
    logits_name = graph.model_outputs["deepnn"]
    session = classifier.create_session(graph.unoptimized, [logits_name])
    images, logits = map(session.graph.get_tensor_by_name, [graph.inputs["images"], logits_name])
    layers = find_layers([images], logits, graph.empty_scopes)
    # TensorFlow appends _1 to the scope `reshape`, because an earlier op is named Reshape.
    fetches = {name.replace("reshape_1", "reshape"): tensor for name, tensor in layers.items()}
    return lambda image: session.run(fetches, {images: image[None]})


def _render_filters(classifier: Classifier) -> Dict[str, List[str]]:
    """Returns a data URL for each of conv1's filters, gray or RGB. Mid-gray is a weight of 0."""
    weights = classifier.weights.get("conv1/Variable")
    if weights is None or weights.ndim != 4:  # an edited model
        return {}
    kernels = np.moveaxis(weights if weights.shape[2] == 3 else weights[:, :, 0], -1, 0)
    normalized = [kernel / (abs(kernel).max() or 1) for kernel in kernels]
    images = np.rint(127 + 127 * np.array(normalized)).astype(np.uint8)
    return {"conv1": [encode_data_url(image) for image in images]}


def _create_example_image(classifier: Classifier) -> np.ndarray:
    """Returns the page's initial uint8 image, made of the run's test images.

    MNIST's are used if the run's dataset can no longer be loaded.
    """
    try:
        test_split = load_run_dataset(classifier.run).test
    except UserError:
        test_split = load_dataset().test
    preprocessing = classifier.run.config.preprocessing
    if preprocessing.kind == "plain":
        image = test_split.sample(1).images[0]
    else:
        character_count = 1 if preprocessing.multi_component else 3
        image = 255 - make_grid(test_split.sample(character_count).images, character_count)
        margin = (EXAMPLE_WIDTH_PIXELS - image.shape[1]) // 2
        image = np.pad(image, [(10, 10), (margin, margin)], constant_values=255)
    max_size = (MAX_PREVIEW_PIXELS, PAD_HEIGHT_PIXELS)
    return np.asarray(ImageOps.contain(Image.fromarray(image), max_size))
