"""Test-time augmentation: an image is read in several views, which vote on its text.

A wrong segmentation often has high probabilities, but it seldom recurs in every view.
"""

from dataclasses import replace
from difflib import SequenceMatcher
from typing import Iterator, List, Sequence, Tuple

import numpy as np
from PIL import Image
from scipy.special import expit, logit

from harness.ocr.confidence import CONFIDENCE_THRESHOLD, OcrResult

# The views besides the image itself, as (width scale, height scale, gamma). In effect, a gamma
# moves the binarization threshold.
VIEWS = (0.8, 1, 1), (1, 0.85, 2)
# The views of text higher than this are downscaled, which makes them faster to read.
VIEW_TEXT_HEIGHT = 50  # pixels
MIN_VIEW_SCALE = 0.5  # below it, a thin stroke fades

# The calibration, fitted on real handwriting.
LOGIT_SCALE = 2  # sharpens a character's mean confidence in the views that read it
AGREEMENT_EXPONENT = 1.5  # of the fraction of the views that read it


def iterate_views(gray: np.ndarray, text_height: float) -> Iterator[np.ndarray]:
    """Resized and gamma-corrected copies of `gray`, whose smallest text is `text_height` high."""
    scale = float(np.clip(VIEW_TEXT_HEIGHT / text_height, MIN_VIEW_SCALE, 1))
    for x_scale, y_scale, gamma in VIEWS:
        size = round(scale * x_scale * gray.shape[1]), round(scale * y_scale * len(gray))
        image = Image.fromarray(gray).resize(size, Image.Resampling.BILINEAR)
        yield np.asarray(image.point([round(255 * (i / 255) ** gamma) for i in range(256)]))


def vote_on_text(results: Sequence[OcrResult]) -> OcrResult:
    """The first of `results` that has the winning text, with confidences from all of them.

    Each result votes with its confidence. The first, that of the image itself, is not empty.
    """
    texts = np.array([result.text for result in results])
    votes = (texts == texts[:, None]) @ [result.confidence for result in results]
    winner = results[votes.argmax()]
    confidences = np.array([_align_confidences(winner, result) for result in results])
    agreements = np.mean(confidences > 0, axis=0)
    probabilities = confidences.mean(axis=0) / agreements
    calibrated = expit(LOGIT_SCALE * logit(probabilities)) * agreements**AGREEMENT_EXPONENT
    characters = []
    for character, confidence in zip(winner, calibrated.tolist()):
        doubt = character.doubt or "other views of the image do not confirm it"
        doubt = doubt if confidence < CONFIDENCE_THRESHOLD else ""
        characters.append(replace(character, confidence=confidence, doubt=doubt))
    return OcrResult(characters, winner.unread, winner.separator)


def _align_confidences(winner: OcrResult, other: OcrResult) -> np.ndarray:
    """For each character of `winner`, its confidence in `other`, or 0 where the texts differ."""
    confidences = np.array([character.confidence for character in other]).clip(1e-6, 1 - 1e-6)
    if other.text == winner.text:
        return confidences
    aligned = np.zeros(len(winner))
    matcher = SequenceMatcher(None, _list_tokens(winner), _list_tokens(other), autojunk=False)
    for start, other_start, count in matcher.get_matching_blocks():
        aligned[start:][:count] = confidences[other_start:][:count]
    for operation, start, *_ in matcher.get_opcodes():
        if operation == "insert":  # a character that `winner` lacks counts against its neighbor
            aligned[max(0, start - 1)] = 0
    return aligned


def _list_tokens(result: OcrResult) -> List[Tuple[str, str]]:
    return list(zip(result.separators, (character.label for character in result)))
