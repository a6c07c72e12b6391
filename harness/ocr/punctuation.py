"""Detects decimal points, commas, minus signs and slashes by their size and position.

The classifier has no class for them. Each pair of numbers gives the ends of `apply_ramp`: the
prior is 0 at the first and 1 at the second. Lengths are fractions of the height of the adjacent
digits, and a level runs from 0 at their top to 1 at their baseline.
"""

from typing import Dict, Sequence

import numpy as np

from harness.imaging.intensity import apply_ramp
from harness.preprocessing.components import Component, measure_gap
from harness.preprocessing.text_lines import LineContext

POINT_SIZE = (0.34, 0.26)
POINT_STROKE_WIDTHS = (0.7, 1.1)  # its size over the digits' stroke width
CLEARANCE = 0.05, 0.15  # from the adjacent components
POINT_LEVEL = (0.6, 0.75)
POINT_DEPTH = (1.25, 1.1)
POINT_ASPECT = 2.4, 1.6
LEADING_POINT_PRIOR = 0.4  # for a point with no digit before it
COMMA_HEIGHT = (0.17, 0.25)
COMMA_ASPECT = (1.0, 1.4)  # its height over its width
COMMA_TOP = (0.45, 0.6)
COMMA_BOTTOM = (0.85, 0.98)
MINUS_ASPECT = (1.5, 2.2)
MINUS_WIDTH = (0.16, 0.26)
MINUS_MIN_LEVEL = (0.22, 0.35)
MINUS_MAX_LEVEL = (1.0, 0.85)
MINUS_HEIGHT = (0.36, 0.26)
SLASH_HEIGHT = (1.04, 1.24)
SLASH_SLANT = (0.08, 0.2)
SLASH_BEND = 0.1, 0.06  # the standard deviation across the stroke over that along it


def compute_punctuation_priors(
    component: Component, context: LineContext, stroke_width: float, neighbors: Sequence[Component]
) -> Dict[str, float]:
    """The prior of each symbol that `component` may be, from 0 to 1."""
    if component.is_faint or not context.has_right:
        return {}
    width = component.width / context.height
    height = component.height / context.height
    if MINUS_HEIGHT[0] * 2 < height < SLASH_HEIGHT[0]:  # as tall as a digit
        return {}
    top = (component.top - context.top) / context.height
    level = top + height / 2
    tail = apply_ramp(height, COMMA_HEIGHT) * apply_ramp(height / width, COMMA_ASPECT)
    flat = apply_ramp(width / height, MINUS_ASPECT) * apply_ramp(width, MINUS_WIDTH)
    dot = apply_ramp(max(width, height), POINT_SIZE) * apply_ramp(
        component.size / stroke_width, POINT_STROKE_WIDTHS
    )
    dot *= apply_ramp(width / height, POINT_ASPECT)  # a removed ruling line leaves flat remnants
    prior = {
        ".": dot
        * apply_ramp(level, POINT_LEVEL)
        * apply_ramp(level, POINT_DEPTH)
        * (1 - max(tail, flat))
        * (context.has_left or LEADING_POINT_PRIOR),
        ",": tail
        * apply_ramp(top, COMMA_TOP)
        * apply_ramp(top + height, COMMA_BOTTOM)
        * context.has_left,
        "-": flat
        * apply_ramp(height, MINUS_HEIGHT)
        * apply_ramp(level, MINUS_MIN_LEVEL)
        * apply_ramp(level, MINUS_MAX_LEVEL),
        "/": apply_ramp(height, SLASH_HEIGHT) * context.has_left
        and apply_ramp(height, SLASH_HEIGHT) * _score_slash_shape(component),
    }
    if any(prior[symbol] for symbol in ".,-"):  # unless it is a fragment of a neighbor
        separation = apply_ramp(
            min(measure_gap(component, other) for other in neighbors) / context.height, CLEARANCE
        )
        prior = {symbol: value * separation for symbol, value in prior.items()}
    return {symbol: float(value) for symbol, value in prior.items() if value > 0}


def _score_slash_shape(component: Component) -> float:
    """From 0 to 1, how closely `component` resembles a straight stroke that slants right."""
    rows, columns = np.nonzero(component.foreground)
    slant, start = np.polyfit(rows, columns, 1)
    centers = np.bincount(rows, columns) / np.bincount(rows).clip(1)
    bend = np.std(centers - slant * np.arange(component.height) - start) / np.std(rows)
    is_one_stroke = np.std(columns - centers[rows]) < component.stroke_width
    return apply_ramp(-slant, SLASH_SLANT) * apply_ramp(bend, SLASH_BEND) * is_one_stroke
