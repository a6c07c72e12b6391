"""Builds a line's segmentation lattice: hypotheses of characters, punctuation and noise.

A hypothesis has a prior from its geometry. The classifier adds the probability of a character.
"""

import itertools
import math
from dataclasses import dataclass
from functools import lru_cache
from typing import List, Optional, Sequence, Tuple

import numpy as np
from scipy.sparse.csgraph import minimum_spanning_tree

from harness.imaging.intensity import apply_ramp
from harness.ocr import oversegmentation
from harness.ocr.punctuation import compute_punctuation_priors
from harness.preprocessing.components import Component, measure_gap, merge_components
from harness.preprocessing.text_lines import LineContext, TextLine

HIGH_PROBABILITY = 0.85  # label smoothing limits an uncalibrated run to about 0.9
CLASSIFIER_WEIGHT_EXPONENT = 2  # weights the classifier's probability against the prior
MAX_MERGED_COMPONENTS = 6

# Fractions of the text's height. A pair gives the ends of `apply_ramp`.
CHARACTER_HEIGHT_RAMP = 0.3, 0.58
SPECKLE_SIZE_RAMP = 0.4, 0.12
MIN_PAIR_ASPECT = 0.7  # a wider component with a low probability may be two characters
MAX_ASPECT = 1.1  # a wider component is always a candidate for cutting
MAX_MERGED_ASPECT = 1.5  # width over height
MAX_MERGE_GAP = 0.3  # between components that are merged

# Priors, tuned on real and synthetic pages.
REJECT_PRIOR = 0.02
SPECKLE_PRIOR = 0.3
FAINT_SPECKLE_PRIOR = 0.4
PUNCTUATION_SUPPRESSION = 0.8  # how much clear punctuation lowers the other priors
# The first is for a square component, and grows with the width up to the second.
CUT_PRIOR = 0.25
MAX_CUT_PRIOR = 0.5
EXTRA_STROKE_CUT_PRIOR = 0.6  # characters seldom touch at two points
LOG_PRIOR_PER_WIDTH = -1.2  # per unit of aspect ratio above MAX_ASPECT
# For a merge, by its gaps and its shared columns.
LOG_PRIOR_PER_GAP = -7
LOG_PRIOR_PER_OVERLAP = 0.5


@dataclass(eq=False)
class Hypothesis:
    component: Component
    kind: str  # "character", "segment" (of a cut), "punctuation", "speckle" or "rejected"
    prior: float = 1
    width_likelihood: float = 1  # of one character being this wide
    label: str = ""
    probability: float = 1
    image: Optional[np.ndarray] = None  # the classifier's input

    @property
    def weight(self) -> float:
        return self.prior * self.width_likelihood * self.probability**CLASSIFIER_WEIGHT_EXPONENT


# Edges as (start, stop, hypothesis). A line's n-th component spans n to n + 1.
Lattice = List[Tuple[float, float, Hypothesis]]


def propose_single_components(line: TextLine, has_punctuation: bool) -> Lattice:
    """The hypotheses for each component alone."""
    lattice: Lattice = []
    stroke_width = float(np.median([component.stroke_width for component in line.tall]))
    for index, (component, context) in enumerate(zip(line.components, line.iterate_contexts())):
        neighbors = (
            line.components[max(0, index - 1) : index] + line.components[index + 1 : index + 2]
        )
        punctuation = (
            compute_punctuation_priors(component, context, stroke_width, neighbors)
            if has_punctuation
            else {}
        )
        hypotheses = _propose_character_or_noise(component, context, component in line.tall)
        for hypothesis in hypotheses:
            hypothesis.prior *= 1 - PUNCTUATION_SUPPRESSION * max(punctuation.values(), default=0)
        hypotheses += [
            Hypothesis(component, "punctuation", prior, label=symbol)
            for symbol, prior in punctuation.items()
        ]
        lattice += [(index, index + 1, hypothesis) for hypothesis in hypotheses if hypothesis.prior]
    return lattice


def propose_cuts_and_merges(line: TextLine, singles: Lattice, allow_cuts: bool) -> Lattice:
    """The hypotheses that cut or merge components, given the classified `singles`."""
    lattice: Lattice = []
    confident_indices = set()  # two of these are never merged; a 1 may be just a stroke
    for start, _, hypothesis in singles:
        component = hypothesis.component
        aspect = component.width / component.height
        if (
            hypothesis.kind == "character"
            and hypothesis.weight > HIGH_PROBABILITY
            and hypothesis.label != "1"
        ):
            confident_indices.add(start)
        max_aspect = MAX_ASPECT if hypothesis.probability > HIGH_PROBABILITY else MIN_PAIR_ASPECT
        if (
            allow_cuts
            and hypothesis.kind == "character"
            and aspect > max_aspect
            and component in line.tall
        ):
            for part, first, last, strokes_cut in oversegmentation.propose_segments(component):
                prior = min(CUT_PRIOR * aspect**2, MAX_CUT_PRIOR) if first else 1
                prior *= EXTRA_STROKE_CUT_PRIOR ** max(0, strokes_cut - 1)
                segment = Hypothesis(
                    part, "segment", prior, _compute_width_likelihood(part, component.height)
                )
                lattice.append((start + first, start + last, segment))
    for start, context in enumerate(line.iterate_contexts()):
        for stop in range(start + 2, min(start + MAX_MERGED_COMPONENTS, len(line.components)) + 1):
            if len(confident_indices.intersection(range(start, stop))) > 1:
                break
            merge = propose_merge(line.components[start:stop], context.height)
            if merge:
                lattice.append((start, stop, merge))
    return lattice


def propose_merge(components: Sequence[Component], height: float = 0) -> Optional[Hypothesis]:
    """The hypothesis that `components` are one character, or None if they are too far apart."""
    lefts, tops, rights, bottoms = zip(*(component.box for component in components))
    width = max(rights) - min(lefts)
    merged_height = max(bottoms) - min(tops)
    if (
        width > MAX_MERGED_ASPECT * merged_height
        or merged_height < CHARACTER_HEIGHT_RAMP[1] * height
    ):
        return None
    gaps = np.zeros((len(components), len(components)))
    for i, j in itertools.combinations(range(len(components)), 2):
        gaps[i, j] = _measure_gap_cached(components[i], components[j]) / merged_height
    links = gaps[0, 1:] if len(components) == 2 else minimum_spanning_tree(gaps).data
    if links.max() > MAX_MERGE_GAP:
        return None
    widths = [component.width for component in components]
    overlap = np.clip((sum(widths) - width) / min(widths), 0, 1)
    merged = merge_components(components)
    prior = math.exp(LOG_PRIOR_PER_GAP * links.sum() + LOG_PRIOR_PER_OVERLAP * overlap)
    return Hypothesis(merged, "character", prior, _compute_width_likelihood(merged, height))


_measure_gap_cached = lru_cache(maxsize=MAX_MERGED_COMPONENTS**2)(measure_gap)


def _propose_character_or_noise(
    component: Component, context: LineContext, is_tall: bool
) -> List[Hypothesis]:
    width_likelihood = _compute_width_likelihood(component, context.height)
    if is_tall:
        return [Hypothesis(component, "character", 1, width_likelihood)]
    speckle_prior = (
        FAINT_SPECKLE_PRIOR
        if component.is_faint
        else SPECKLE_PRIOR * apply_ramp(component.size / context.height, SPECKLE_SIZE_RAMP)
    )
    return [
        Hypothesis(
            component,
            "character",
            apply_ramp(component.height / context.height, CHARACTER_HEIGHT_RAMP),
            width_likelihood,
        ),
        Hypothesis(
            component,
            "speckle" if speckle_prior > REJECT_PRIOR else "rejected",
            max(speckle_prior, REJECT_PRIOR),
        ),
    ]


def _compute_width_likelihood(component: Component, height: float) -> float:
    height = max(height, component.height)
    excess_aspect = max(0, component.width / height - MAX_ASPECT)
    return math.exp(LOG_PRIOR_PER_WIDTH * excess_aspect)
