"""Measures the reader on labeled images.

DIRECTORY has a subdirectory for each class, or else a labels.tsv. A row has an image's path, a
tab and its text, where `|` ends a line and `?` means that no prediction is correct.
"""

import argparse
import re
import time
from pathlib import Path
from typing import Dict

import numpy as np

import mnist_cnn
from harness import cli
from harness.filesystem import iterate_files
from harness.imaging.decoding import is_image_file
from harness.ocr.confidence import CONFIDENCE_THRESHOLD, OcrResult
from mnist_cnn.batch_prediction import predict_files


def read_labels(directory: Path) -> Dict[Path, str]:
    """The expected text of each image in `directory`."""
    if not (directory / "labels.tsv").exists():
        images = filter(is_image_file, iterate_files(directory))
        return {path: path.relative_to(directory).parts[0] for path in images}
    lines = (directory / "labels.tsv").read_text("utf-8-sig").splitlines()
    rows = (line.partition("\t") for line in lines if line)
    return {directory / name: text.replace("|", "\n") for name, _, text in rows}


@cli.wrap_entry_point
def main(argv: cli.Arguments) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("directories", type=Path, nargs="+", metavar="DIRECTORY")
    parser.add_argument("--run", metavar="DIR", help="default: the newest classifier")
    parser.add_argument("--digits-only", action="store_true", help="compare only the digits read")
    parser.add_argument("--mistakes", action="store_true", help="list each wrong prediction")
    args = parser.parse_args(argv)
    classifier = mnist_cnn.load(args.run)

    print("| Images | Count | Correct | Over 0.5 | Wrong yet over 0.5 | CPU time per image |")
    print("|---|--:|--:|--:|--:|--:|")
    for directory in args.directories:
        labels = read_labels(directory)
        start = time.process_time()
        results = dict(predict_files(classifier, labels, cli.report_error))
        seconds = (time.process_time() - start) / len(labels)
        outcomes = []
        for path, expected in labels.items():
            result = results.get(str(path), OcrResult())
            text = re.sub(r"\D", "", result.text) if args.digits_only else result.text
            is_confident = result.confidence > CONFIDENCE_THRESHOLD
            outcomes.append([text == expected, is_confident, is_confident and text != expected])
            if args.mistakes and text != expected and (expected != "?" or is_confident):
                print(f"{path}: {text!r} at {result.confidence:.2f}, not {expected!r}")
        fractions = " | ".join(f"{fraction:.1%}" for fraction in np.mean(outcomes, axis=0))
        print(f"| {directory.name} | {len(labels):,} | {fractions} | {1000 * seconds:.1f} ms |")


if __name__ == "__main__":
    main()
