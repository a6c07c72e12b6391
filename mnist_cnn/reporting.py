"""A trained classifier's figures and results."""

from typing import Dict, List

import numpy as np

from harness import run_files
from harness.data.dataset import Dataset
from harness.runs import plots
from harness.runs.datasets import compute_split_fingerprint
from harness.runs.directory import Run
from harness.runs.metrics import MetricsLog
from mnist_cnn import figures
from mnist_cnn.inference import Classifier, compute_confusion_matrix
from mnist_cnn.selection import is_near_chance

MIN_REPORTED_ACCURACY_GAP = 0.05  # between the worst class and all classes


def write_report(classifier: Classifier, dataset: Dataset) -> None:
    """Tests the saved `classifier` on its `dataset`, and writes the figures and results.json."""
    run = classifier.run
    test = dataset.test
    class_names = np.array(test.class_names)
    predictions = classifier.predict(test.images).argmax(axis=1)
    confusion = compute_confusion_matrix(test.labels, predictions, len(class_names))
    figures.save_confusion(run.path / run_files.CONFUSION, confusion, test.class_names)
    # In a random order, since a data set may be sorted by class.
    mistakes = np.random.RandomState(0).permutation(np.flatnonzero(predictions != test.labels))
    figures.save_misclassified(
        run.path / run_files.MISTAKES,
        test.images[mistakes],
        class_names[test.labels[mistakes]].tolist(),
        class_names[predictions[mistakes]].tolist(),
    )
    log = MetricsLog(run.path, run.checkpoints.read_state().metrics, run.steps + 1)
    log.add_image(run.steps, "confusion", run.path / run_files.CONFUSION)
    log.add_image(run.steps, "mistakes", run.path / run_files.MISTAKES)
    plots.save_curves(run.path / run_files.CURVES, log.rows, _describe_minimum_loss(run))

    results = find_worst_class(confusion, test.class_names)
    if dataset.val:
        results["val_accuracy"] = classifier.score_examples(dataset.val)["accuracy"]
        results["val_count"] = len(dataset.val)
        results["val_fingerprint"] = compute_split_fingerprint(dataset.val)
    accuracy = float(confusion.trace() / len(test))
    run.write_results(test_accuracy=accuracy, test_count=len(test), **results)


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
    if "val_accuracy" in results:
        print(
            f"Validation accuracy {results['val_accuracy']:.2%} on {results['val_count']:,} images"
        )
    if is_near_chance(run):
        print("The classifier failed to learn: its accuracy is near chance")
    elif "worst_class" in results:
        worst = results["worst_class"]
        print(f"The worst class is {worst['name']}: {worst['accuracy']:.2%} of {worst['count']:,}")
    print(f"See curves.png, confusion.png and mistakes.png in {run.path}")


def _describe_minimum_loss(run: Run) -> str:
    smoothing = run.config.settings.get("label_smoothing")
    if not smoothing:
        return ""
    class_count = len(run.config.class_names)
    target = (1 - smoothing) * np.eye(class_count)[0] + smoothing / class_count
    return (
        f"With label smoothing the true class's target is {target[0]:.0%}, so the loss cannot go "
        f"below {-target @ np.log(target):.2f}. Augmentation raises the training loss further."
    )
