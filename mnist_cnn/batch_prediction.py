"""Runs the classifier on many inputs: images, directories of images, and data files."""

import itertools
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Callable, Iterable, Iterator, List, NamedTuple, Sequence, Tuple

import numpy as np

from harness.data.data_files import is_data_file, read_images
from harness.errors import UserError, format_list
from harness.filesystem import iterate_files
from harness.imaging.decoding import is_image_file, read_bytes
from harness.logs import logger
from harness.ocr.confidence import OcrResult
from harness.ocr.pipeline import Page, read_page, wrap_character
from harness.preprocessing.config import PreprocessingConfig
from harness.preprocessing.normalization import preprocess_arrays
from mnist_cnn.inference import Classifier

COMPONENTS_PER_BATCH = 400
PIXELS_PER_COMPONENT = 50_000  # a page keeps its image, so large images make a smaller batch
ErrorHandler = Callable[[Exception], None]


class Prediction(NamedTuple):
    source: str  # a path or, for an image in a data file, PATH:NUMBER
    result: OcrResult  # empty for a blank image


def iterate_input_files(
    paths: Iterable[Path], output_paths: Sequence[Path], on_error: ErrorHandler
) -> Iterator[Path]:
    """Each file in `paths`, and the images under each directory, except `output_paths`."""
    for path in paths:
        inputs: List[Path] = []
        skipped: List[Path] = []
        for file in iterate_files(path) if path.is_dir() else [path]:
            if not any(_is_same_file(file, output) for output in output_paths):
                (inputs if file == path or is_image_file(file) else skipped).append(file)
        if skipped:
            logger.warning(
                f"{path}: skipping {format_list([f.relative_to(path) for f in skipped])}"
            )
        if not inputs and path.is_dir():
            on_error(UserError(f"{path} has no images; expected an image or a data file"))
        elif not inputs:  # not an error, since `*.png` matches it when a command is repeated
            logger.warning(f"Skipping {path}, which this command writes")
        yield from inputs


def predict_files(
    classifier: Classifier, paths: Iterable[Path], on_error: ErrorHandler
) -> Iterator[Prediction]:
    """A prediction for each image, in order. `on_error` gets the error of an unreadable file."""
    pages = _iterate_pages(paths, classifier.run.config.preprocessing, on_error)
    batch = _take_batch(pages)
    with ThreadPoolExecutor(1) as executor:  # recognizes one batch while the next is segmented
        while batch:
            sources, batch_pages = zip(*batch)
            results = executor.submit(classifier.recognize_pages, batch_pages)
            batch = _take_batch(pages)
            yield from map(Prediction, sources, results.result())


def _is_same_file(file: Path, output: Path) -> bool:
    return file.name == output.name and output.exists() and file.resolve() == output.resolve()


def _take_batch(pages: Iterator[Tuple[str, Page]]) -> List[Tuple[str, Page]]:
    batch = []
    component_count = 0
    for source, page in pages:
        batch.append((source, page))
        component_count += max(1, sum(len(line.components) for line in page.lines))
        component_count += np.size(page.gray) // PIXELS_PER_COMPONENT
        if component_count >= COMPONENTS_PER_BATCH:
            break
    return batch


def _iterate_pages(
    paths: Iterable[Path], config: PreprocessingConfig, on_error: ErrorHandler
) -> Iterator[Tuple[str, Page]]:
    for path in paths:
        try:
            if is_data_file(path) and not is_image_file(path):
                splits = (preprocess_arrays(images, config) for images in read_images(path))
                for number, image in enumerate(itertools.chain.from_iterable(splits), 1):
                    yield f"{path}:{number}", wrap_character(image)
            else:
                yield str(path), read_page(read_bytes(path), path, config)
        except (UserError, OSError) as error:
            on_error(error)
