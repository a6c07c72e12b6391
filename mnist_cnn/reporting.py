"""A classifier run's outputs: its metrics on test images, its figures and its results."""

from typing import Dict, List

import numpy as np
from scipy.special import log_softmax

from harness.runs import plots
from harness.runs.directory import MIN_NORMALIZED_ACCURACY, Run, normalize_accuracy
from harness.training import TrainingRun
from mnist_cnn import figures
from mnist_cnn.calibration import LogitsFunction
from mnist_cnn.inference import Classifier, compute_confusion_matrix

MIN_REPORTED_ACCURACY_GAP = 0.05  # between the worst class and all classes
CURVE_IMAGE_COUNT = 1024  # test images behind each point of the curves


def compute_test_metrics(run: TrainingRun, compute_logits: LogitsFunction) -> Dict[str, float]:
    """The loss, with the training loss's label smoothing, and the accuracy."""
    sample = run.dataset.test.sample(CURVE_IMAGE_COUNT)
    log_probabilities = log_softmax(compute_logits(sample.images).astype(float), axis=1)
    targets = _get_smoothed_targets(run)[sample.labels]
    return {
        "test_loss": -float(np.sum(targets * log_probabilities) / len(sample)),
        "test_accuracy": float(np.mean(log_probabilities.argmax(axis=1) == sample.labels)),
    }


def write_report(run: TrainingRun, classifier: Classifier) -> None:
    """Tests the saved `classifier`, and writes the figures and results.json."""
    path = run.stored_run.path
    test = run.dataset.test
    class_names = np.array(test.class_names)
    predictions = classifier.predict(test.images).argmax(axis=1)
    is_wrong = predictions != test.labels

    confusion = compute_confusion_matrix(test.labels, predictions, len(class_names))
    figures.save_confusion(path / "confusion.png", confusion, test.class_names)
    figures.save_misclassified(
        path / "mistakes.png",
        test.images[is_wrong],
        class_names[test.labels[is_wrong]].tolist(),
        class_names[predictions[is_wrong]].tolist(),
    )
    for name in ("confusion", "mistakes"):
        run.metrics_log.add_image(run.step, name, path / f"{name}.png")
    plots.save_curves(path / "curves.png", run.metrics_log.rows, _describe_minimum_loss(run))
    run.write_results(
        test_accuracy=float(confusion.trace() / len(test)),
        test_count=len(test),
        **find_worst_class(confusion, test.class_names),
    )


def find_worst_class(confusion: np.ndarray, class_names: List[str]) -> Dict[str, object]:
    """The `worst_class` entry of results.json, if the overall accuracy would hide that class."""
    counts = confusion.sum(axis=1)
    accuracies = np.where(counts, confusion.diagonal() / np.maximum(counts, 1), 1)
    index = accuracies.argmin()
    if accuracies[index] > confusion.trace() / counts.sum() - MIN_REPORTED_ACCURACY_GAP:
        return {}
    accuracy = float(accuracies[index])
    count = int(counts[index])
    return {"worst_class": {"name": class_names[index], "accuracy": accuracy, "count": count}}


def print_results(run: Run) -> None:
    results = run.read_results()
    print(
        f"Test accuracy {results['test_accuracy']:.2%} on {results['test_count']:,} images, "
        f"after {results['steps']:,} steps in {results['train_seconds']:.0f} s"
    )
    if (
        normalize_accuracy(results["test_accuracy"], len(run.config.class_names))
        < MIN_NORMALIZED_ACCURACY
    ):
        print("The classifier failed to learn: its accuracy is near chance")
    elif "worst_class" in results:
        worst = results["worst_class"]
        print(f"The worst class is {worst['name']}: {worst['accuracy']:.2%} of {worst['count']:,}")
    print(f"See curves.png, confusion.png and mistakes.png in {run.path}")


def _get_smoothed_targets(run: TrainingRun) -> np.ndarray:
    class_count = len(run.dataset.class_names)
    smoothing = run.recipe.label_smoothing
    return (1 - smoothing) * np.eye(class_count) + smoothing / class_count


def _describe_minimum_loss(run: TrainingRun) -> str:
    if not run.recipe.label_smoothing:
        return ""
    target = _get_smoothed_targets(run)[0]
    return (
        f"With label smoothing the true class's target is {target[0]:.0%}, so the loss cannot go "
        f"below {-target @ np.log(target):.2f}. Augmentation raises the training loss further."
    )
