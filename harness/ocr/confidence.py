"""Scores the decoded characters. Foreground that no hypothesis explains lowers the confidence."""

from dataclasses import dataclass, replace
from typing import Any, List, Sequence, Tuple

import numpy as np

from harness.ocr.decoder import LatticePath, list_hypotheses
from harness.ocr.lattice import HIGH_PROBABILITY, SPECKLE_SIZE_RAMP, Hypothesis
from harness.preprocessing.components import Box, Component
from harness.preprocessing.text_lines import MIN_CHARACTER_PIXELS, find_spaces

CONFIDENCE_THRESHOLD = 0.5  # below it, a prediction is more likely wrong than right
LOW_CONFIDENCE = 0.4  # the maximum where the classifier's probability is no evidence
CUT_RUNNER_UP_EXPONENT = 0.7  # applies to the runner-up's score for a cut; otherwise it is 2
SMALL_TEXT_HEIGHT_RATIO = 0.4  # of the main line's height; such a line must be confident
MIN_CONFIDENT_FRACTION = 0.7  # of a confident line's characters
MIN_LEGIBLE_PIXELS = 2 * MIN_CHARACTER_PIXELS  # a smaller component is dropped without a report
MAX_DOT_ELONGATION = 2.5  # size over stroke width; a disk has 2


@dataclass(frozen=True, eq=False)
class Character:
    label: str
    confidence: float
    line: int  # from 0
    box: Box  # left, top, right and bottom, in pixels
    image: np.ndarray  # the network's uint8 input
    after_space: bool = False  # whether a space precedes it
    doubt: str = ""  # the reason for a low confidence, if it has one


class OcrResult(List[Character]):
    """An image's characters in reading order. `unread` has the boxes of rejected components."""

    def __init__(
        self, characters: Any = (), unread: Sequence[Box] = (), separator: str = ""
    ) -> None:
        super().__init__(characters)
        self.unread = list(unread)
        self.separator = separator  # between labels that no space separates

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
            "\n" if c.line > previous.line else " " if c.after_space else self.separator
            for previous, c in zip(self, self[1:])
        ]


def score_characters(
    lines: List[List[LatticePath]], unassigned: Sequence[Component], shape: Tuple[int, ...]
) -> Tuple[List[Character], List[Box]]:
    """The characters of the text `lines`, and the boxes of the rejected components."""
    main = max(
        lines,
        key=lambda line: sum(h.component.height * h.weight for h in _list_labeled(line)),
        default=[],
    )
    height = _measure_line_height(main)
    characters: List[Character] = []
    dropped = list(unassigned)
    unread: List[Component] = []
    for line in lines:
        if line is main or _is_text_line(line, height, shape):
            characters += _score_line(line, characters[-1].line + 1 if characters else 0)
            unread += [h.component for h in list_hypotheses(line) if h.kind == "rejected"]
            dropped += [h.component for h in list_hypotheses(line) if h.kind == "speckle"]
        else:
            dropped += _list_labeled_components(line)
    unread += [component for component in dropped if _is_legible(component, height)]
    boxes = [component.box for component in unread]

    for box in boxes if characters else []:
        index = np.abs(np.subtract([c.box for c in characters], box)).sum(axis=1).argmin()
        if characters[index].confidence > LOW_CONFIDENCE:
            reason = "a component near it was not read"
            characters[index] = replace(characters[index], confidence=LOW_CONFIDENCE, doubt=reason)
    return characters, boxes


def _is_legible(component: Component, text_height: float) -> bool:
    """Whether `component` may be a character: it is not faint, tiny, or a dot beside the text."""
    max_dot_size = min(
        MAX_DOT_ELONGATION * component.stroke_width, SPECKLE_SIZE_RAMP[0] * text_height
    )
    return not component.is_faint and component.size > max(MIN_LEGIBLE_PIXELS, max_dot_size)


def _list_labeled(line: List[LatticePath]) -> List[Hypothesis]:
    return [hypothesis for hypothesis in list_hypotheses(line) if hypothesis.label]


def _list_labeled_components(line: List[LatticePath]) -> List[Component]:
    return [hypothesis.component for hypothesis in _list_labeled(line)]


def _measure_line_height(line: List[LatticePath]) -> float:
    heights = [
        hypothesis.component.height
        for hypothesis in _list_labeled(line)
        if hypothesis.kind != "punctuation"
    ]
    return float(np.median(heights or [0]))


def _is_text_line(line: List[LatticePath], main_height: float, shape: Tuple[int, ...]) -> bool:
    """Rejects the false lines that captions, fibers and off-page texture form."""
    labeled = _list_labeled(line)
    height = _measure_line_height(line)
    confident_fraction = np.mean([h.probability > HIGH_PROBABILITY for h in labeled])
    is_confident = bool(confident_fraction > MIN_CONFIDENT_FRACTION)
    if height < SMALL_TEXT_HEIGHT_RATIO * main_height:
        return is_confident and len(labeled) > 1 and height > MIN_LEGIBLE_PIXELS
    return is_confident or not all(h.component.is_at_edge(shape) for h in labeled)


def _score_line(line: List[LatticePath], line_index: int) -> List[Character]:
    spaces = iter(find_spaces(_list_labeled_components(line), _measure_line_height(line)))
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
                np.asarray(hypothesis.image),
                next(spaces),
                doubt if confidence < CONFIDENCE_THRESHOLD else "",
            )
            characters.append(character)
    return characters
