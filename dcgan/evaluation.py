"""Scores a generator with a trained classifier's predictions and features."""

import zlib
from typing import Dict, Optional, Tuple

import numpy as np

from dcgan import metrics
from dcgan.inference import Generator
from harness.data.dataset import create_dataset, load_labeled_splits
from harness.data.examples import Examples
from harness.errors import UserError, format_training_command
from harness.filesystem import PathLike, read_json, write_json
from harness.logs import logger
from harness.runs.datasets import load_run_dataset, match_run_dataset
from harness.runs.directory import EVALUATION_FILE, Run, list_finished_runs
from mnist_cnn.inference import Classifier

Scores = Dict[str, Dict[str, float]]

# The number of images behind each metric.
NEAREST_NEIGHBOR_SAMPLES = 50_000  # as in the DCGAN paper
FRECHET_SAMPLES = 10_000  # and label accuracy
RECALL_SAMPLES = 5000  # and precision
MEMORIZATION_SAMPLES = 2500


def evaluate(
    generator: Generator,
    classifier: Optional[Classifier] = None,
    data: Optional[PathLike] = None,
    count: Optional[int] = None,
) -> Scores:
    """Each metric by name, as `{"generated": ..., "real": ...}`, from up to `count` samples.

    The real images are training images, except for the distance to the training images, where they
    are test images. The defaults are the most accurate classifier on the run's data, and that
    data. An unconditional generator gets the metrics that need no labels.
    """
    names = generator.class_names
    count = count or NEAREST_NEIGHBOR_SAMPLES
    classifier = classifier or Classifier(find_classifier(generator.run))
    if not set(names) <= set(classifier.class_names):
        remedy = _suggest_classifier(generator.run)
        raise UserError(f"{classifier.run.path} lacks classes of {generator.run.path}; {remedy}")
    classifier_indices = np.array([classifier.class_names.index(name) for name in names])
    train, test = _load_real_examples(generator.run, data)
    if min(len(train), len(test)) < 2:
        raise UserError(f"{test.source} has too few images; expected at least 2 in each split")
    test_features = classifier.features(test.sample(FRECHET_SAMPLES).images)

    def score_images(images: np.ndarray, labels: np.ndarray, held_out: np.ndarray) -> dict:
        probabilities, features = classifier.predict_with_features(images[:FRECHET_SAMPLES])
        scores = {"frechet_distance": metrics.compute_frechet_distance(features, test_features)}
        scores["precision"], scores["recall"] = metrics.compute_precision_recall(
            features[:RECALL_SAMPLES], test_features[:RECALL_SAMPLES]
        )
        if names:
            expected = classifier_indices[labels[:FRECHET_SAMPLES]]
            scores = {"label_accuracy": np.mean(probabilities.argmax(1) == expected), **scores}
            scores["nearest_neighbour_error"] = metrics.compute_nearest_neighbor_error(
                images, labels, test.images, test.labels
            )
        scores["distance_to_training"] = metrics.compute_distance_to_training(
            held_out, train.images
        )
        return scores

    subset = train.sample(count)
    labels = np.resize(subset.labels, count)  # the data's class distribution
    samples = generator.sample(np.array(names)[labels].tolist() if names else None, count=count)
    generated = score_images(samples, labels, samples[:MEMORIZATION_SAMPLES])
    real = score_images(subset.images, subset.labels, test.sample(MEMORIZATION_SAMPLES).images)
    return {name: {"generated": float(generated[name]), "real": float(real[name])} for name in real}


def describe_setup(classifier: Classifier, data: Optional[str], count: Optional[int]) -> str:
    """Everything besides the generator that the scores depend on. A hash identifies the weights."""
    checksum = zlib.crc32(b"".join(value.tobytes() for value in classifier.weights.values()))
    samples = f"{count or NEAREST_NEIGHBOR_SAMPLES} samples" + (f" against {data}" if data else "")
    return f"by classifier {classifier.run.path.resolve().name}#{checksum:08x} on {samples}"


def store_scores(generator: Generator, setup: str, scores: Scores) -> None:
    """Adds `scores` to the run, for `compare`. They never replace those of a later step."""
    path = generator.run.path / EVALUATION_FILE
    evaluations = read_json(path) if path.exists() else {}
    if generator.step >= evaluations.get(setup, {"step": 0})["step"]:
        evaluations[setup] = {"step": generator.step, "scores": scores}
        try:
            write_json(path, evaluations)
        except UserError as error:  # a read-only run can still be evaluated
            logger.warning(f"The scores were not stored: {error}")


def find_classifier(gan: Run) -> Run:
    """The most accurate classifier in runs/ that has the same data as `gan`."""
    runs = list(filter(gan.has_same_data, list_finished_runs("cnn")))
    if not runs:
        remedy = _suggest_classifier(gan)
        raise UserError(f"no classifier has been trained on the data of {gan.path}; {remedy}")
    run = max(runs, key=lambda run: run.read_results()["test_accuracy"])
    logger.info(f"Using the classifier {run}")
    return run


def _load_real_examples(run: Run, data: Optional[PathLike]) -> Tuple[Examples, Examples]:
    """Disjoint training and test examples. Otherwise real images would match themselves."""
    if data is None:
        dataset = load_run_dataset(run)
        return dataset.train, dataset.test
    splits, preprocessing = load_labeled_splits(data, run.config.preprocessing)
    matched = [split.remap_labels(run.config.class_names) for split in splits]
    if len(splits) == 2:
        return matched[0], matched[1]
    if splits[0].class_names == run.config.class_names:
        moved = match_run_dataset(run, create_dataset(splits, preprocessing))
        if moved:  # the run's own data, at a new path
            return moved.train, moved.test
    try:
        return load_run_dataset(run).train, matched[0]
    except UserError as error:
        raise UserError(f"{error} with both a training and a test split") from error


def _suggest_classifier(gan: Run) -> str:
    if len(gan.config.class_names) == 1:
        return f"give a --classifier that has its only class, {gan.config.class_names[0]!r}"
    path = gan.config.data.path
    flags = ["--data", path, "--pictures", gan.config.preprocessing.kind] if path else []
    return f"train one with `{format_training_command('cnn', *flags)}`"
