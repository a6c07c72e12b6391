"""A trained classifier."""

import os
from pathlib import Path
from typing import Any, Dict, List, Optional, Sequence, Tuple, Union

import numpy as np
from PIL import Image

from harness.data.data_files import is_idx
from harness.data.dataset import load_labeled_splits
from harness.data.examples import Examples
from harness.filesystem import PathLike
from harness.imaging.conversion import convert_to_grayscale, to_pillow_image
from harness.imaging.decoding import read_bytes
from harness.imaging.pixels import flatten_examples
from harness.logs import logger
from harness.ocr import pipeline
from harness.ocr.confidence import OcrResult
from harness.preprocessing.normalization import preprocess_file
from harness.runs.datasets import load_run_dataset, match_single_split
from harness.runs.directory import resolve_run
from harness.runs.loading import TrainedNetwork, broadcast_classes
from mnist_cnn.gradients import InputGradients
from mnist_cnn.selection import select_default_run

TEMPERATURE = "temperature"  # the name of the variable that calibrates the probabilities


def load(run: Optional[PathLike] = None) -> "Classifier":
    """The classifier of the run directory `run`, by default the newest finished one in runs/."""
    return Classifier(resolve_run(run, "cnn", select_default_run))


class Classifier(TrainedNetwork):
    """`images` are like the training data: uint8 `[N, size, size]`, and `[..., 3]` for color."""

    default_weights = {TEMPERATURE: np.ones((), np.float32)}
    _gradients: Optional[InputGradients] = None  # built on first use

    def predict(self, images: np.ndarray) -> np.ndarray:
        """Calibrated probabilities, `[N, classes]`."""
        results = self.run_graph(self.graph.outputs, images=self.to_image_batch(images))
        return results["probabilities"]

    def layers(self, images: np.ndarray) -> Dict[str, np.ndarray]:
        """The output of each hidden layer, in order, by scope."""
        return self.run_graph(dict(self._list_hidden_layers()), images=self.to_image_batch(images))

    def features(self, images: np.ndarray) -> np.ndarray:
        """The output of the last hidden layer, flattened: `fc1`, `[N, 1024]`."""
        return self.predict_with_features(images)[1]

    def predict_with_features(self, images: np.ndarray) -> Tuple[np.ndarray, np.ndarray]:
        fetches = {**self.graph.outputs, "features": self._list_hidden_layers()[-1][1]}
        results = self.run_graph(fetches, images=self.to_image_batch(images))
        return results["probabilities"], flatten_examples(results["features"])

    def compute_logits(self, images: np.ndarray) -> np.ndarray:
        """`deepnn`'s output, `[N, classes]`. `images` may also be float, from 0 to 1."""
        return self._get_gradients().compute_logits(self.to_image_batch(images, allow_float=True))

    def compute_input_gradients(self, images: np.ndarray, labels: Any) -> np.ndarray:
        """The gradient of each image's cross-entropy with respect to its pixels, from 0 to 1.

        `images` may also be float. `labels` has one class name, or one for each image.
        """
        images = self.to_image_batch(images, allow_float=True)
        classes = broadcast_classes(self.find_class_indices(labels), len(images))
        return self._get_gradients().compute_gradients(images, classes)

    def read(self, picture: Union[PathLike, Image.Image, np.ndarray]) -> OcrResult:
        """The characters in an image file, a Pillow image or a uint8 array, in reading order."""
        config = self.preprocessing
        if isinstance(picture, (str, os.PathLike)):
            page = pipeline.read_page(read_bytes(Path(picture)), picture, config)
        elif config.decodes_to_grayscale:
            gray, reduction = convert_to_grayscale(picture)
            page = pipeline.segment_page(gray, config, reduction)
        else:
            page = pipeline.wrap_plain_image(to_pillow_image(picture), config)
        return self.recognize_pages([page])[0]

    def recognize_pages(self, pages: Sequence[pipeline.Page]) -> List[OcrResult]:
        return pipeline.recognize_pages(pages, self.preprocessing, self.class_names, self.predict)

    def read_picture(self, path: PathLike) -> np.ndarray:
        """An image file of one example as a uint8 array, ready for `predict`."""
        return preprocess_file(read_bytes(Path(path)), path, self.preprocessing)

    def evaluate(self, data: Optional[PathLike] = None) -> Dict[str, Any]:
        """The accuracy on the run's test split, or on that of `data`, or else on all of `data`."""
        return self.score_examples(self.load_test_split(data))

    def score_examples(self, examples: Examples) -> Dict[str, Any]:
        predictions = self.predict(examples.images).argmax(axis=1)
        confusion = compute_confusion_matrix(examples.labels, predictions, len(self.class_names))
        classes = zip(self.class_names, confusion.diagonal().tolist(), confusion.sum(1).tolist())
        return {
            "accuracy": float(confusion.trace() / len(examples)),
            "count": len(examples),
            "per_class": {name: correct / count for name, correct, count in classes if count},
        }

    def load_test_split(self, data: Optional[PathLike]) -> Examples:
        if data is None:
            return load_run_dataset(self.run).test
        splits, _ = load_labeled_splits(data, self.run.config.preprocessing)
        if not is_idx(Path(data)):  # evaluate the named file, and not a test file beside it
            splits = [split for split in splits if split.source == Path(data)] or splits
        if len(splits) == 1:
            dataset = match_single_split(self.run, splits[0])
            if dataset:  # the run's own data, perhaps at a new path
                return dataset.test
            logger.warning(f"Evaluating all of {data}, including any training images")
        return splits[-1].remap_labels(self.class_names)

    def _get_gradients(self) -> InputGradients:
        self._gradients = self._gradients or InputGradients(self)
        return self._gradients

    def _list_hidden_layers(self) -> List[Tuple[str, str]]:
        layers = list(self.graph.layers.items())
        return layers[:-1] or layers


def compute_confusion_matrix(
    labels: np.ndarray, predictions: np.ndarray, class_count: int
) -> np.ndarray:
    """Counts, indexed by `[label, prediction]`."""
    counts = np.bincount(labels * class_count + predictions, minlength=class_count**2)
    return counts.reshape(class_count, class_count)
