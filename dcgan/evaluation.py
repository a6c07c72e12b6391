"""Scores a generator with a trained classifier's predictions and features."""

from typing import Dict, Optional, Tuple

import numpy as np

from dcgan import metrics
from dcgan.inference import Generator
from harness import run_files
from harness.data.dataset import load_labeled_splits
from harness.data.examples import Examples
from harness.errors import UserError, format_list, format_training_command
from harness.filesystem import PathLike
from harness.logs import logger
from harness.runs.datasets import compute_split_fingerprint, load_run_dataset, match_single_split
from harness.runs.directory import Run, list_finished_runs
from harness.runs.evaluations import format_identifier
from mnist_cnn.inference import Classifier
from mnist_cnn.selection import is_near_chance

Scores = Dict[str, Dict[str, float]]
RealExamples = Tuple[Examples, Examples]  # a training and a test split

# The number of images behind each metric.
NEAREST_NEIGHBOR_SAMPLES = 50_000  # as in the DCGAN paper
FRECHET_SAMPLES = 10_000  # and label accuracy
RECALL_SAMPLES = 5000  # and precision
MEMORIZATION_SAMPLES = 2500
MAX_FEATURE_COUNT = 4096  # the Fréchet distance takes cubic time in it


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
    classifier = classifier or Classifier(find_classifier(generator.run))
    return compute_scores(generator, classifier, load_real_examples(generator.run, data), count)


def compute_scores(
    generator: Generator, classifier: Classifier, real_examples: RealExamples, count: Optional[int]
) -> Scores:
    _check_classifier(classifier, generator)
    count = NEAREST_NEIGHBOR_SAMPLES if count is None else count
    if count < 2:
        raise UserError(f"count is {count}; expected at least 2")
    names = generator.class_names
    classifier_indices = np.array([classifier.class_names.index(name) for name in names])
    train, test = real_examples
    if min(len(train), len(test)) < 2:
        raise UserError(f"{test.source} has too few images; expected at least 2 in each split")
    logger.info(f"Generating and scoring {count:,} samples, which may take a few minutes")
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


def describe_setup(classifier: Classifier, real: RealExamples, count: Optional[int]) -> str:
    """Everything besides the generator that the scores depend on."""
    name = format_identifier(
        classifier.run.path.resolve(), classifier.checkpoints.compute_checksum()
    )
    samples = f"{count or NEAREST_NEIGHBOR_SAMPLES} samples"
    return (
        f"by classifier {name} on {samples} against real images #{compute_split_fingerprint(*real)}"
    )


def find_classifier(gan: Run) -> Run:
    """The most accurate classifier in runs/ that has the same data as `gan`."""
    runs = list(filter(gan.has_same_data, list_finished_runs("cnn")))
    if not runs:
        remedy = _suggest_classifier(gan)
        raise UserError(f"no classifier has been trained on the data of {gan.path}; {remedy}")
    run = max(runs, key=lambda run: run.read_results()["test_accuracy"])
    logger.info(f"Using the classifier {run}")
    return run


def load_real_examples(run: Run, data: Optional[PathLike]) -> RealExamples:
    """Disjoint training and test examples. Otherwise real images would match themselves."""
    if data is None:
        dataset = load_run_dataset(run)
        return dataset.train, dataset.test
    is_unconditional = run.config.settings["unconditional"]
    splits, _ = load_labeled_splits(data, run.config.preprocessing, is_unconditional)
    # The labels of real images are used only for a conditional generator.
    matched = (
        splits if is_unconditional else [s.remap_labels(run.config.class_names) for s in splits]
    )
    if len(splits) == 2:
        return matched[0], matched[1]
    run_dataset = match_single_split(run, splits[0])
    if run_dataset:  # at a new path
        return run_dataset.train, run_dataset.test
    try:
        return load_run_dataset(run).train, matched[0]
    except UserError as error:
        raise UserError(f"{error} with both a training and a test split") from error


def _check_classifier(classifier: Classifier, generator: Generator) -> None:
    blank = np.zeros(classifier.preprocessing.array_shape, np.uint8)
    if classifier.image_shape != generator.image_shape:
        cause = f"has images of shape {classifier.image_shape}, and not {generator.image_shape}"
    elif not set(generator.class_names) <= set(classifier.class_names):
        cause = f"lacks classes of {generator.run.path}"
    elif classifier.run.finished and is_near_chance(classifier.run):
        cause = "is near chance, so its features cannot tell good samples from bad ones"
    elif classifier.features(blank).size > MAX_FEATURE_COUNT:
        cause = f"has over {MAX_FEATURE_COUNT:,} outputs in its last hidden layer"
    else:
        return
    raise UserError(f"{classifier.run.path} {cause}; {_suggest_classifier(generator.run)}")


def _suggest_classifier(gan: Run) -> str:
    if len(gan.config.class_names) == 1 and gan.config.settings["unconditional"]:
        return "pass any --classifier with images of its shape"
    if len(gan.config.class_names) == 1:
        return f"pass a --classifier that has its only class, {gan.config.class_names[0]!r}"
    if (gan.path / run_files.RETAINED).exists():  # its own data lacks the retained classes
        return f"pass a --classifier that has the classes {format_list(gan.config.class_names)}"
    path = gan.config.data.path
    config = gan.config.preprocessing
    flags = ["--data", path] if path else []
    if path or config.kind == "plain":
        flags += f"--pictures {config.kind} --image-size {config.image_size}".split()
        flags += ["--channels", str(config.channels)]
    if config.split_characters:
        flags.append("--split-characters")
    return f"train one with `{format_training_command('cnn', *flags)}`"
