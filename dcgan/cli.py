"""Samples, evaluates, compares and exports trained GANs."""

import argparse
import csv
import json
import os
import re
from pathlib import Path
from typing import Iterator, List, Optional, Tuple

import numpy as np
from PIL import Image

import mnist_cnn
from dcgan import evaluation, figures
from dcgan.inference import Generator, load
from harness import cli, commands, outputs
from harness.data import class_directories
from harness.data.examples import MAX_IMAGES
from harness.errors import UserError, format_list
from harness.filesystem import write_atomically
from harness.imaging.decoding import read_bytes, read_grayscale
from harness.imaging.grids import MAX_GRID_COLUMNS, group_by_class, make_class_grid, make_grid
from harness.preprocessing.characters import extract_characters
from harness.preprocessing.normalization import preprocess_file
from harness.runs.datasets import load_run_dataset
from harness.runs.directory import Run
from harness.runs.evaluations import Score, read_evaluations, store_evaluation
from mnist_cnn.cli import log_warnings

MAX_GRID_IMAGES = 100_000
MAX_STRIP_IMAGES = 100  # an interpolation through ten classes stays in one row
MAX_PROJECTED_CHARACTERS = 100
METRIC_FORMATS = {
    "label_accuracy": ("Label accuracy (higher is better)", "{:.2%}"),
    "frechet_distance": ("Fréchet distance (lower is better)", "{:.3f}"),
    "precision": ("Precision (higher is better)", "{:.3f}"),
    "recall": ("Recall (higher is better)", "{:.3f}"),
    "nearest_neighbour_error": ("Nearest-neighbor error (lower is better)", "{:.2%}"),
    "distance_to_training": ("Distance to training images (0 is copying)", "{:.1f}"),
}


def run_sample(args: argparse.Namespace) -> None:
    """Generate images, as a grid, an .npz file or a directory of files."""
    if args.data and not args.annotate:
        raise UserError("--data has no effect without --annotate; leave it out")
    out = Path(args.out)
    is_directory = args.out.endswith(("/", os.sep)) or out.is_dir() or not out.suffix
    if is_directory:
        outputs.check_directory(out)
    suffixes = (".png", ".pdf") if args.annotate else (".png", ".npz")
    suffix = "" if is_directory and not args.annotate else outputs.check_suffix(out, *suffixes)
    if suffix == ".png" and (args.count or 0) > MAX_GRID_IMAGES:
        raise UserError(
            f"a grid has at most {MAX_GRID_IMAGES:,} images; write an .npz file or a directory"
        )

    generator = _load_generator(args)
    labels = _parse_labels(args.labels, generator)
    # The class of each row. An unconditional generator's grid has ten rows.
    names = [
        generator.class_names[i]
        for i in generator.get_class_indices(labels)
        if generator.class_names
    ]
    images = generator.sample(labels, args.seed, args.count or 10 * (len(names) or 10))
    row_count = min(len(names) or 10, len(images))
    if args.annotate:
        real = load_run_dataset(generator.run, args.data).train
        rows = group_by_class(images, row_count)
        figures.save_annotated_grid(out, rows, names[:row_count], real, generator.step)
    elif suffix == ".png":
        outputs.save_png(out, make_class_grid(images, row_count))
    elif suffix == ".npz":
        are_integers = all(re.fullmatch("0|[1-9][0-9]{0,8}", name) for name in names)
        array = np.resize(np.array(names).astype(np.int64 if are_integers else str), len(images))
        outputs.save_npz(out, images=images, **({"labels": array} if names else {}))
    else:
        with write_atomically(out) as temp_path:
            class_directories.write_images(
                temp_path, images, np.resize(names or "all", len(images))
            )
    print(f"Wrote {len(images):,} image{'s' * (len(images) > 1)} to {args.out}")


def run_interpolate(args: argparse.Namespace) -> None:
    """Interpolate from one class to the next, or through the latent space within a class."""
    suffix = outputs.check_suffix(args.out, ".png", ".gif")
    generator = _load_generator(args)
    labels = _parse_labels(args.labels, generator)
    if suffix == ".png":
        images = generator.interpolate(labels, args.seed)
        column_count = len(images) if len(images) <= MAX_STRIP_IMAGES else MAX_GRID_COLUMNS
        outputs.save_png(args.out, make_grid(images, column_count))
    else:
        images = generator.interpolate(labels, args.seed, steps=20, loop=True)
        outputs.save_gif(args.out, map(Image.fromarray, images), milliseconds=50)
    print(f"Wrote {args.out}")


def run_project(args: argparse.Namespace) -> None:
    """Find the latent vector of each character in an image, and generate every class from it."""
    outputs.check_suffix(args.out, ".png")
    generator = _load_generator(args)
    images, labels = _read_characters(args.image, _parse_labels(args.labels, generator), generator)
    if not 0 < len(images) <= MAX_PROJECTED_CHARACTERS:
        raise UserError(
            f"{args.image} has {len(images)} characters; expected 1 to {MAX_PROJECTED_CHARACTERS}"
        )
    cells = []
    classes = np.resize(generator.get_class_indices(labels), len(images))
    for image, class_index, z in zip(images, classes, generator.project(images, labels)):
        y = generator.encode_labels([class_index, *range(len(generator.class_names))])
        cells += [image, *generator.generate(np.tile(z, (len(y), 1)), y)]
    outputs.save_png(args.out, make_grid(cells, len(cells) // len(images)))
    print(f"Wrote {args.out}, with a row for each of {format_list(labels or ['the characters'])}")


def run_evaluate(args: argparse.Namespace) -> None:
    """Compute quality metrics beside those of real images, and store them in the run."""
    generator = _load_generator(args)
    classifier = mnist_cnn.load(args.classifier or evaluation.find_classifier(generator.run).path)
    examples = evaluation.load_real_examples(generator.run, args.data)
    scores = evaluation.compute_scores(generator, classifier, examples, args.count)
    setup = evaluation.describe_setup(classifier, examples, args.count)
    setup += " at the best checkpoint" * (args.checkpoint == "best")
    store_evaluation(generator, setup, scores)
    if args.json:
        print(json.dumps(scores))
        return
    print(
        f"Step {generator.step:,} of {generator.run.path}, {setup}\n{'generated':>52}{'real':>10}"
    )
    for name, pair in scores.items():
        title, template = METRIC_FORMATS[name]
        generated, real = map(template.format, pair.values())
        print(f"{title:42}{generated:>10} {real:>9}")


def _load_generator(args: argparse.Namespace) -> Generator:
    return load(args.run, args.checkpoint)


def _parse_labels(text: Optional[str], generator: Generator) -> Optional[List[str]]:
    """`--labels` as a list. Among several, a name that has a comma goes in double quotes."""
    if text is None:
        return None
    if not text or text in generator.class_names:
        return [text]
    return next(csv.reader([text.replace("\n", " ")], skipinitialspace=True))


def _read_characters(
    path: Path, labels: Optional[List[str]], generator: Generator
) -> Tuple[np.ndarray, Optional[List[str]]]:
    """The characters in an image, and their labels. Without `labels`, a classifier reads them."""
    if labels is None and len(generator.class_names) > 1:
        try:
            classifier = mnist_cnn.Classifier(evaluation.find_classifier(generator.run))
        except UserError as error:
            raise UserError(f"{error}, or pass --labels") from error
        result = classifier.read(path)
        log_warnings(str(path), result)
        characters = [c for c in result if c.label in generator.class_names]
        return np.array([c.image for c in characters]), [c.label for c in characters]
    labels = labels or generator.class_names
    config = generator.preprocessing
    if config.kind == "plain":
        images = [preprocess_file(read_bytes(path), path, config)]
    else:
        images = extract_characters(read_grayscale(path), config, len(labels) == 1)
    if len(labels) == 1:
        labels = labels * len(images)
    if labels and len(images) != len(labels):
        raise UserError(f"{path} has {len(images)} separate characters; pass a label for each")
    return np.array(images), labels or None


def iterate_scores(run: Run) -> Iterator[Score]:
    config = run.config
    shape = "x".join(map(str, config.preprocessing.image_shape))
    setup = (
        f"against real images #{run.compute_data_checksum()}, {config.preprocessing.kind} {shape}"
    )
    for name, pair in run.read_results().get("quality", {}).items():
        yield Score(name, setup, pair["generated"])
    for setup, scores in read_evaluations(run).items():
        for name, pair in scores.items():
            yield Score(name, setup, pair["generated"], is_evaluation=True)


def _add_checkpoint_flag(parser: argparse.ArgumentParser) -> None:
    help_text = "best has the lowest Fréchet distance (default: last)"
    parser.add_argument("--checkpoint", choices=["last", "best"], default="last", help=help_text)


def run_command(argv: cli.Arguments) -> None:
    parser = commands.CommandParser(
        "dcgan", __doc__, "dcgan", _load_generator, iterate_scores, _add_checkpoint_flag
    )

    sample = parser.add_command("sample", run_sample)
    interpolate = parser.add_command("interpolate", run_interpolate)
    for add in (sample.add_argument, interpolate.add_argument):
        add("--labels", metavar="3,7", help="class names (default: every class)")
        add("--seed", type=cli.parse_seed, default=0, help="the seed of z (default: 0)")
    parse_count = cli.make_integer_parser(1, MAX_IMAGES)
    sample.add_argument("--count", type=parse_count, help="images in all (default: 10 per label)")
    sample.add_argument(
        "--annotate", action="store_true", help="add labels and real images; --out may be .pdf"
    )
    sample.add_argument(
        "--data", metavar="PATH", help="for --annotate: the run's data, if it moved"
    )
    sample.add_argument("--out", required=True, help="a .png grid, an .npz file or a directory")
    interpolate.add_argument("--out", type=Path, required=True, help="a .png strip or a .gif loop")

    add = parser.add_command("project", run_project).add_argument
    add("image", type=Path, metavar="IMAGE", help="an image of one or more characters")
    add("--labels", metavar="2,0,2,7", help="their classes (default: a classifier's predictions)")
    add("--out", type=Path, required=True, help="a .png file")

    evaluate = parser.add_command("evaluate", run_evaluate)
    evaluate.add_argument(
        "--classifier", metavar="DIR", help="its run (default: the most accurate on the same data)"
    )
    parse_count = cli.make_integer_parser(2, MAX_IMAGES)
    evaluate.add_argument("--count", type=parse_count, help="samples to score (default: 50000)")
    commands.add_evaluation_flags(evaluate)
    parser.run_command(argv)
