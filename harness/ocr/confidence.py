"""Scores the decoded characters. Foreground that no hypothesis explains lowers the confidence."""

from dataclasses import dataclass, replace
from typing import Any, List, Sequence, Tuple

import numpy as np

from harness.ocr.decoder import Path
from harness.ocr.lattice import HIGH_PROBABILITY, SPECKLE_SIZE_RAMP
from harness.preprocessing.components import Box, Component
from harness.preprocessing.text_lines import MIN_CHARACTER_PIXELS, find_spaces

CONFIDENCE_THRESHOLD = 0.5  # below it, a prediction is more likely wrong than right
LOW_CONFIDENCE = 0.4  # the maximum where the classifier's probability is no evidence
CUT_RUNNER_UP_EXPONENT = 0.7  # applies to the runner-up's score for a cut; otherwise it is 2
SMALL_TEXT_HEIGHT_RATIO = 0.4  # of the main line's height; such a line must be confident
MIN_CONFIDENT_FRACTION = 0.7  # of a confident line's characters


@dataclass(frozen=True, eq=False)
class Character:
    label: str
    confidence: float
    line: int  # from 0
    box: Box  # left, top, right and bottom, in pixels
    image: np.ndarray  # the network's uint8 28×28 input
    after_space: bool = False  # whether a space precedes it
    doubt: str = ""  # the reason for a low confidence, if it has one


class OcrResult(List[Character]):
    """An image's characters in reading order. `unread` has the boxes of rejected components."""

    def __init__(self, characters: Any = (), unread: Sequence[Box] = (), between: str = "") -> None:
        super().__init__(characters)
        self.unread = list(unread)
        self.between = between  # the separator of labels that no space separates

    @property
    def confidence(self) -> float:
        """The probability that all of `text` is correct, or 0 if there is none."""
        return float(np.prod([character.confidence for character in self] or 0))

    @property
    def text(self) -> str:
        """The labels, with a space between groups and a newline between lines."""
        return "".join(before + c.label for before, c in zip(self.separators, self))

    @property
    def separators(self) -> List[str]:
        """The separator before each label in `text`."""
        return [""] + [
            "\n" if c.line > previous.line else " " if c.after_space else self.between
            for previous, c in zip(self, self[1:])
        ]


def score_characters(
    lines: List[List[Path]], unassigned: Sequence[Component], shape: Tuple[int, ...]
) -> Tuple[List[Character], List[Box]]:
    """The characters of the text `lines`, and the boxes of the rejected components."""
    main = max(
        lines,
        key=lambda line: sum(
            hypothesis.component.height * hypothesis.weight for hypothesis in _list_labeled(line)
        ),
        default=[],
    )
    height = _measure_line_height(main)
    characters: List[Character] = []
    unassigned_components = [component for component in unassigned if not component.is_faint]
    unread = []
    for line in lines:
        if line is main or _is_text_line(line, height, shape):
            characters += _score_line(line, characters[-1].line + 1 if characters else 0)
            unread += [
                hypothesis.component
                for path in line
                for hypothesis in path.hypotheses
                if hypothesis.kind == "rejected"
            ]
        else:
            unassigned_components += [hypothesis.component for hypothesis in _list_labeled(line)]
    unread += [
        component
        for component in unassigned_components
        if component.size > max(2 * MIN_CHARACTER_PIXELS, SPECKLE_SIZE_RAMP[0] * height)
    ]
    boxes = [
        component.box for component in unread if not (characters and component.is_at_edge(shape))
    ]

    for box in boxes if characters else []:
        index = np.abs(np.subtract([c.box for c in characters], box)).sum(axis=1).argmin()
        if characters[index].confidence > LOW_CONFIDENCE:
            reason = "a component near it was not read"
            characters[index] = replace(characters[index], confidence=LOW_CONFIDENCE, doubt=reason)
    return characters, boxes


def _list_labeled(line: List[Path]) -> List[Any]:
    return [hypothesis for path in line for hypothesis in path.hypotheses if hypothesis.label]


def _measure_line_height(line: List[Path]) -> float:
    heights = [
        hypothesis.component.height
        for hypothesis in _list_labeled(line)
        if hypothesis.kind != "punctuation"
    ]
    return float(np.median(heights or [0]))


def _is_text_line(line: List[Path], main_height: float, shape: Tuple[int, ...]) -> bool:
    """Rejects the false lines that captions, fibers and off-page texture form."""
    read = _list_labeled(line)
    is_clear = (
        np.mean([hypothesis.probability > HIGH_PROBABILITY for hypothesis in read])
        > MIN_CONFIDENT_FRACTION
    )
    if _measure_line_height(line) < SMALL_TEXT_HEIGHT_RATIO * main_height:
        return is_clear and len(read) > 1 and _measure_line_height(line) > 2 * MIN_CHARACTER_PIXELS
    return is_clear or not all(hypothesis.component.is_at_edge(shape) for hypothesis in read)


def _score_line(line: List[Path], line_index: int) -> List[Character]:
    components = [hypothesis.component for hypothesis in _list_labeled(line)]
    spaces = iter(find_spaces(components, _measure_line_height(line)))
    characters = []
    previous_kind = ""
    for path in line:
        labeled = _list_labeled([path])
        for hypothesis in labeled:
            is_cut = hypothesis.kind == "segment"
            runner_up = path.runner_up ** (CUT_RUNNER_UP_EXPONENT if is_cut else 2)
            factors = {
                "the classifier's probability is low": hypothesis.probability,
                "it is too wide for one character": hypothesis.width_likelihood,
                # The characters of a path share this factor, since the text multiplies them.
                "another segmentation is nearly as likely": (1 - runner_up) ** (1 / len(labeled)),
            }
            if is_cut and hypothesis.label == "1":
                factors["it may be a stroke of its neighbor"] = LOW_CONFIDENCE
            if hypothesis.kind == previous_kind == "punctuation":
                factors["two punctuation marks in a row may be one symbol"] = LOW_CONFIDENCE
            previous_kind = hypothesis.kind
            confidence = float(np.prod(list(factors.values())))
            doubt = min(factors, key=factors.__getitem__)
            character = Character(
                hypothesis.label,
                confidence,
                line_index,
                hypothesis.component.box,
                hypothesis.image,
                next(spaces),
                doubt if confidence < CONFIDENCE_THRESHOLD else "",
            )
            characters.append(character)
    return characters
