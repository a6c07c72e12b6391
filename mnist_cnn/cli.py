"""Runs, evaluates, compares and exports trained classifiers."""

import argparse
import itertools
import json
import math
import sys
from pathlib import Path
from typing import Iterator, List

import numpy as np

from harness import cli, commands, outputs
from harness.errors import UserError, format_list
from harness.imaging.conversion import MAX_WORKING_SIZE
from harness.imaging.grids import make_grid
from harness.logs import logger
from harness.ocr.confidence import CONFIDENCE_THRESHOLD, OcrResult
from harness.preprocessing.text_lines import MIN_CHARACTER_PIXELS
from harness.runs.datasets import compute_split_fingerprint
from harness.runs.directory import Run
from harness.runs.evaluations import Score, format_identifier, read_evaluations, store_evaluation
from mnist_cnn.batch_prediction import Prediction, iterate_input_files, predict_files
from mnist_cnn.inference import load
from mnist_cnn.overview import draw_overview

ESCAPES = str.maketrans({"\t": r"\t", "\n": r"\n", "\r": r"\r"})


def run_predict(args: argparse.Namespace) -> None:
    """Read the text in images, directories of images, or data files."""
    overview_path = args.show and args.show.with_name(f"{args.show.stem}-found.png")
    output_paths = list(filter(None, [args.csv, args.show, overview_path]))
    if len({path.resolve() for path in output_paths}) < len(output_paths):
        raise UserError("--csv and --show name the same file; pass two names")
    if args.csv:
        outputs.check_file(args.csv)
    if args.show:
        outputs.check_suffix(args.show, ".png")
        outputs.check_suffix(overview_path, ".png")

    errors: List[Exception] = []

    def on_error(error: Exception) -> None:
        errors.append(error)
        cli.report_error(error)

    predictions = []
    files = iterate_input_files(args.paths, output_paths, on_error)
    classifier = load(args.run)
    for prediction in predict_files(classifier, files, on_error):
        source, result = prediction
        cells = (source, result.text, f"{result.confidence:.4f}")
        try:
            print("\t".join(cell.translate(ESCAPES) for cell in cells))
        except BrokenPipeError:
            if not output_paths:
                raise
            cli.discard_output()  # `head` has exited, but the output files must still be written
        log_warnings(source, result)
        if output_paths:
            predictions.append(prediction)

    if args.csv and predictions:
        rows = [(source, result.text, f"{result.confidence:.4f}") for source, result in predictions]
        outputs.save_csv(args.csv, [("source", "label", "confidence"), *rows])
    if args.show and predictions:
        blank = np.zeros(classifier.preprocessing.array_shape, np.uint8)
        _save_visualizations(predictions, blank, args.show, overview_path)
    if errors:
        sys.exit(2)


def run_evaluate(args: argparse.Namespace) -> None:
    """Measure the accuracy on test images. With --data, store it in the run for `compare`."""
    classifier = load(args.run)
    examples = classifier.load_test_split(args.data)
    scores = classifier.score_examples(examples)
    if args.data:
        name = format_identifier(Path(args.data).resolve(), compute_split_fingerprint(examples))
        store_evaluation(classifier, f"on {name}", {"accuracy": scores["accuracy"]})
    if args.json:
        print(json.dumps(scores))
        return
    print(f"Accuracy {scores['accuracy']:.2%} on {scores['count']:,} images")
    for name, accuracy in scores["per_class"].items():
        print(f"{accuracy:8.2%}  {name}")


def _save_visualizations(
    predictions: List[Prediction], blank: np.ndarray, path: Path, overview_path: Path
) -> None:
    images = []
    for _, result in predictions:
        images += [character.image for character in result] or [blank]
    column_count = min(len(images), max(10, math.ceil(len(images) ** 0.5)))
    outputs.save_png(path, make_grid(images, column_count))
    from_images = [prediction for prediction in predictions if Path(prediction.source).is_file()]
    if from_images:
        outputs.save_png(overview_path, draw_overview(from_images))
        logger.info(f"{overview_path} shows where the characters were found")


def log_warnings(source: str, result: OcrResult) -> None:
    """Warns if the image `source` is blank, or has rejected components or a low confidence."""
    if result.unread:
        count = len(result.unread)
        logger.warning(f"{source}: could not read {count} component{'s' * (count > 1)}")
    elif not result:
        logger.warning(
            f"{source} is blank, or its characters are under {MIN_CHARACTER_PIXELS} pixels high "
            f"once it is reduced to {MAX_WORKING_SIZE:,} pixels; if so, crop it into parts"
        )
    if result and result.confidence < CONFIDENCE_THRESHOLD:
        # A long text may have a low confidence although each of its characters is confident.
        limit = max(CONFIDENCE_THRESHOLD, min(character.confidence for character in result))
        positions = [
            f"the {character.label} at line {line + 1} character {column}"
            for line, characters in itertools.groupby(result, lambda character: character.line)
            for column, character in enumerate(characters, 1)
            if character.confidence <= limit
        ]
        details = f" in {format_list(positions, 6)}" if len(result) > 1 else ""
        logger.warning(f"{source}: low confidence{details}")


def iterate_scores(run: Run) -> Iterator[Score]:
    results = run.read_results()
    if "val_accuracy" in results:
        setup = f"on the validation images #{results['val_fingerprint']}"
        yield Score("val_accuracy", setup, results["val_accuracy"])
    setup = f"on the test images #{run.compute_data_checksum(run.config.data.test_fingerprint)}"
    yield Score("test_accuracy", setup, results["test_accuracy"])
    for setup, scores in read_evaluations(run).items():
        yield Score("accuracy", setup, scores["accuracy"], is_evaluation=True)


def run_command(argv: cli.Arguments) -> None:
    parser = commands.CommandParser(
        "mnist_cnn", __doc__, "cnn", lambda args: load(args.run), iterate_scores
    )
    add = parser.add_command("predict", run_predict).add_argument
    add("paths", type=Path, nargs="+", metavar="PATH", help="an image, directory or data file")
    add("--csv", type=Path, metavar="FILE", help="also write the predictions to this file")
    add("--show", type=Path, metavar="FILE.png", help="save the network's inputs and their boxes")
    commands.add_evaluation_flags(parser.add_command("evaluate", run_evaluate))
    parser.run_command(argv)
