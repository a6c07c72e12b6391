"""The OCR pipeline. Geometry proposes hypotheses, and the classifier scores them.

`segment_page` needs no classifier, so many images can be segmented and then classified at once.
"""

from contextlib import suppress
from dataclasses import replace
from typing import Any, Callable, List, NamedTuple, Optional, Sequence, Tuple

import numpy as np
from PIL import Image

from harness.errors import UserError, prefix_errors
from harness.imaging.conversion import convert_image
from harness.imaging.decoding import decode_grayscale, open_image
from harness.imaging.intensity import are_blank
from harness.imaging.morphology import MAX_TINY_IMAGE_SIZE
from harness.ocr.confidence import OcrResult, score_characters
from harness.ocr.decoder import LatticePath, decode_lattice, list_hypotheses
from harness.ocr.lattice import (
    HIGH_PROBABILITY,
    MAX_MERGED_ASPECT,
    Hypothesis,
    propose_cuts_and_merges,
    propose_merge,
    propose_single_components,
)
from harness.ocr.views import iterate_views, vote_on_text
from harness.preprocessing.components import Box, Component
from harness.preprocessing.config import PreprocessingConfig
from harness.preprocessing.grouping import merge_main_components, select_main_components
from harness.preprocessing.normalization import (
    is_unsegmented,
    normalize_character,
    preprocess_image,
    segment_image,
)
from harness.preprocessing.text_lines import SHORT_HEIGHT_RATIO, TextLine, find_lines

Predict = Callable[[np.ndarray], np.ndarray]  # N uint8 images to probabilities [N, classes]

MAX_FRAGMENTS = 20  # more components than this are not one character
MAX_FRAGMENT_LABELS = 3  # distinct and clear ones; a broken 8 may be read as 5, 9 and 0
BROKEN_CHARACTER_PRIOR = 2.5  # an image that resembles one broken character usually is one
MIN_BROKEN_ASPECT = 0.45  # width over height; anything narrower may be a column of digits
# The largest second difference of a blank 28×28 image under uneven light, in gray levels.
MAX_SHADING_CURVATURE = 12


class Page(NamedTuple):
    lines: Sequence[TextLine] = ()
    unassigned: Sequence[Component] = ()  # components that are in no line
    merged: Optional[Hypothesis] = None  # all components, if they may be one character
    shape: Tuple[int, ...] = (0, 0)  # the page region's height and width
    offset: Tuple[int, int] = (0, 0)  # the page region's left and top in the image
    scale: Any = 1  # the original image's size over this one's: one factor, or (x, y)
    gray: Any = None  # the image, from which other views are made


def read_page(content: bytes, name: object, config: PreprocessingConfig) -> Page:
    """The page in an image file's `content`. `name` is for error messages."""
    with open_image(content, name) as image:
        if not config.decodes_to_grayscale:
            return wrap_plain_image(image, config)
        gray, reduction = decode_grayscale(image)
    with prefix_errors(name):
        return segment_page(gray, config, reduction)


def segment_page(gray: np.ndarray, config: PreprocessingConfig, scale: Any = 1) -> Page:
    """Detects the page, extracts its components, and groups them into text lines.

    `scale` is the factor by which `gray` was downscaled; the boxes of the result undo it.
    """
    if is_unsegmented(gray, config):
        size = np.multiply(scale, gray.shape[::-1])
        return _wrap_whole_image(preprocess_image(gray, config), size, config)
    components, shape, offset = segment_image(gray, config)
    lines, unassigned = find_lines(components)
    if config.multi_component and components:
        merged: Optional[Hypothesis] = Hypothesis(merge_main_components(components), "character")
    else:
        merged = _propose_single_character(components, lines)
    return Page(lines, unassigned, merged, shape, offset, scale, gray)


def wrap_plain_image(image: Image.Image, config: PreprocessingConfig) -> Page:
    """A page with one example, which is all of `image`."""
    upright = convert_image(image, config.pillow_mode, config.background_level)
    return _wrap_whole_image(preprocess_image(upright, config), upright.size, config)


def wrap_character(example: np.ndarray) -> Page:
    """A page with one character, `example`, which has been preprocessed."""
    planes = np.atleast_3d(example).T
    if are_blank(planes).all():
        return Page()
    return Page(merged=Hypothesis(Component(planes[0], 0, 0), "character", image=example))


def recognize_pages(
    pages: Sequence[Page], config: PreprocessingConfig, class_names: Sequence[str], predict: Predict
) -> List[OcrResult]:
    """The result for each page. Unless it is one clear character, several views vote on it."""
    results = _decode_pages(pages, config, class_names, predict)
    for index, (page, result) in enumerate(zip(pages, results)):
        is_one_confident_character = len(result) == 1 and result.confidence > HIGH_PROBABILITY
        if result and not is_one_confident_character and max(page.shape) > MAX_TINY_IMAGE_SIZE:
            height = min((line.height for line in page.lines), default=1)
            views = [_segment_view(page, view, config) for view in iterate_views(page.gray, height)]
            results[index] = vote_on_text(
                [result, *_decode_pages(views, config, class_names, predict)]
            )
    return results


def _wrap_whole_image(example: np.ndarray, size: Any, config: PreprocessingConfig) -> Page:
    """`size` is the width and the height of the image that was preprocessed to `example`."""
    if config.dark_background and _measure_curvature(example) < MAX_SHADING_CURVATURE:
        return Page()  # the classes are objects on a background, and this has only shading
    return wrap_character(example)._replace(scale=np.divide(size, config.image_size))


def _measure_curvature(image: np.ndarray) -> int:
    return np.abs(np.diff(np.array([image, image.T], int), 2)).max()


def _segment_view(page: Page, gray: np.ndarray, config: PreprocessingConfig) -> Page:
    with suppress(UserError):  # a view with too many components reads nothing
        return segment_page(gray, config, page.scale * np.divide(page.gray.shape, gray.shape)[::-1])
    return Page()


def _decode_pages(
    pages: Sequence[Page], config: PreprocessingConfig, class_names: Sequence[str], predict: Predict
) -> List[OcrResult]:
    """Builds each line's lattice, classifies its hypotheses, decodes it and scores the result."""
    has_punctuation = not any(map(str.isalpha, class_names))
    lattices = {
        line: propose_single_components(line, has_punctuation)
        for page in pages
        for line in page.lines
    }
    hypotheses = [hypothesis for lattice in lattices.values() for _, _, hypothesis in lattice]
    _classify_hypotheses(
        hypotheses + [page.merged for page in pages if page.merged], config, class_names, predict
    )

    hypotheses = []
    for page in pages:
        for line in page.lines:
            edges = propose_cuts_and_merges(
                line, lattices[line], allow_cuts=max(page.shape) > MAX_TINY_IMAGE_SIZE
            )
            lattices[line] += edges
            hypotheses += [hypothesis for _, _, hypothesis in edges]
    _classify_hypotheses(hypotheses, config, class_names, predict)

    separator = " " if any(len(name) > 1 for name in class_names) else ""
    return [
        _build_result(
            page, [list(decode_lattice(lattices[line])) for line in page.lines], config, separator
        )
        for page in pages
    ]


def _classify_hypotheses(
    hypotheses: List[Hypothesis],
    config: PreprocessingConfig,
    class_names: Sequence[str],
    predict: Predict,
) -> None:
    pending = []
    for hypothesis in hypotheses:
        if hypothesis.image is None and hypothesis.kind not in ("speckle", "rejected"):
            hypothesis.image = normalize_character(hypothesis.component, config)
        if hypothesis.kind in ("character", "segment"):
            pending.append(hypothesis)
    if pending:
        probabilities = predict(np.array([hypothesis.image for hypothesis in pending]))
        for hypothesis, row in zip(pending, probabilities):
            hypothesis.label = class_names[row.argmax()]
            hypothesis.probability = float(row.max())


def _propose_single_character(
    components: List[Component], lines: List[TextLine]
) -> Optional[Hypothesis]:
    """The fragments of one broken character may lie in several lines."""
    fragments = select_main_components(components) if components else []
    tall = {component for line in lines for component in line.tall}
    merged = (
        1 < len(fragments) <= MAX_FRAGMENTS
        and tall.issubset(fragments)
        and propose_merge(fragments)
    )
    if not merged:
        return None
    height = merged.component.height
    if merged.component.width < MIN_BROKEN_ASPECT * height:
        return merged if len(lines) <= 2 else None
    if min(component.height for component in fragments) < SHORT_HEIGHT_RATIO * height:
        merged.prior *= BROKEN_CHARACTER_PRIOR
    return merged


def _is_text(hypotheses: List[Hypothesis], merged: Component, config: PreprocessingConfig) -> bool:
    """Whether the parts of `merged` are characters themselves.

    The parts of one character, such as fragments or the pips of a die, get few distinct labels.
    """
    labels = [
        hypothesis.label
        for hypothesis in hypotheses
        if hypothesis.kind == "character"
        and len(hypothesis.label) == 1
        and hypothesis.probability > HIGH_PROBABILITY
    ]
    if not config.multi_component:
        return len(set(labels)) > MAX_FRAGMENT_LABELS
    if merged.width > MAX_MERGED_ASPECT * merged.height:
        return len(labels) > 2 or len(set(labels)) > 1
    return len(set(labels)) > 2


def _build_result(
    page: Page, lines: List[List[LatticePath]], config: PreprocessingConfig, separator: str
) -> OcrResult:
    unassigned = page.unassigned
    merged = page.merged
    if merged:
        paths = [path for line in lines for path in line]
        hypotheses = list_hypotheses(paths)
        weights = [path.weight for path in paths if not config.multi_component]
        separate_weight = float(np.prod(weights or 0))
        # The product shrinks with each character, so it cannot alone protect a long text.
        if merged.weight > separate_weight and not _is_text(hypotheses, merged.component, config):
            text = "".join(hypothesis.label for hypothesis in hypotheses)
            runner_up = 0 if text == merged.label else separate_weight / merged.weight
            lines = [[LatticePath([merged], merged.weight, runner_up)]]
            unassigned = []
    characters, unread = score_characters(lines, unassigned, page.shape)

    def to_image_box(box: Box) -> Any:
        corners = (np.reshape(box, (2, 2)) + page.offset) * page.scale
        return tuple(corners.round().astype(int).ravel().tolist())

    characters = [replace(character, box=to_image_box(character.box)) for character in characters]
    return OcrResult(characters, list(map(to_image_box, unread)), separator)
