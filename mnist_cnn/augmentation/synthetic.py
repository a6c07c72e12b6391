"""Synthetic training images: digits in styles that MNIST lacks, and non-digit outliers.

A point is a complex number, x + iy with y downwards, and a curve is an array of points.
"""

from functools import lru_cache
from typing import List, Tuple

import numpy as np
from numpy.random import RandomState
from scipy import ndimage
from scipy.interpolate import CubicSpline

from harness.preprocessing.config import MNIST_BOX_SIZE
from mnist_cnn.augmentation.stroke_templates import DIGITS, SYMBOLS

Curves = List[np.ndarray]

STROKE_WIDTH_RANGE = 1.3, 3.8  # pixels
# Width over height, for each digit. A long upstroke makes a 1 the widest.
ASPECT_RATIOS = 0.7, 0.9, 0.75, 0.68, 0.72, 0.72, 0.68, 0.75, 0.65, 0.65

# Standard deviations of the style parameters. Lengths are fractions of the height.
JITTER_STDDEV = 0.04
BEND_STDDEV = 0.12
LOG_WIDTH_STDDEV = 0.22
SLANT_STDDEV = 0.2
ROTATION_STDDEV = 0.1  # radians


def synthesize_digits(count: int, random: RandomState) -> Tuple[np.ndarray, np.ndarray]:
    """uint8 `[count, 28, 28]` digits normalized like MNIST, and their labels."""
    templates = [(digit, template) for digit in DIGITS for template in DIGITS[digit]]
    images = np.zeros((count, 28, 28), np.uint8)
    labels = np.zeros(count, np.uint8)
    for index in range(count):
        digit, template = templates[random.randint(len(templates))]
        images[index] = _render_curves(
            _sample_curves(template, ASPECT_RATIOS[digit], random), random
        )
        labels[index] = digit
    return images, labels


def synthesize_outliers(count: int, random: RandomState) -> np.ndarray:
    """uint8 `[count, 28, 28]` images that are not one digit. They cycle through the generators."""
    generators = (
        _draw_random_strokes,
        _draw_symbol,
        _draw_random_walk,
        _draw_touching_digits,
        _draw_zigzag,
        _draw_blob,
    )
    images = np.zeros((count, 28, 28), np.uint8)
    for index in range(count):
        images[index] = generators[index % len(generators)](random)
    return images


def _draw_random_strokes(random: RandomState) -> np.ndarray:
    # One stroke needs many points: through fewer it is too often a 1, a 2 or a 7.
    stroke_count = random.randint(1, 5)
    lengths = random.randint(2, 5, stroke_count) if stroke_count > 1 else [random.randint(5, 10)]
    aspect = random.lognormal(0, 0.35)
    curves = [
        _get_spline_matrix(n) @ (aspect * random.rand(n) + 1j * random.rand(n)) for n in lengths
    ]
    return _render_curves(curves, random)


def _draw_random_walk(random: RandomState) -> np.ndarray:
    """A smooth random walk, which forms loops and waves."""
    curvature = ndimage.gaussian_filter1d(
        random.randn(random.randint(60, 200)), random.uniform(1, 5)
    )
    heading = np.cumsum(
        curvature / curvature.std() * random.uniform(0.2, 0.5) + random.normal(0, 0.15)
    )
    return _render_curves(
        [np.cumsum(np.exp(1j * (heading + random.uniform(0, 2 * np.pi))))], random
    )


def _draw_zigzag(random: RandomState) -> np.ndarray:
    corner_count = random.randint(5, 13)
    return _render_curves(
        [random.lognormal(0, 0.3) * random.rand(corner_count) + 1j * random.rand(corner_count)],
        random,
    )


def _draw_symbol(random: RandomState) -> np.ndarray:
    template = SYMBOLS[random.choice(list(SYMBOLS))]
    return _render_curves(_sample_curves(template, 0.9, random), random)


def _draw_touching_digits(random: RandomState) -> np.ndarray:
    left, right = (
        _sample_curves(random.choice(DIGITS[digit]), ASPECT_RATIOS[digit], random)
        for digit in random.randint(10, size=2)
    )
    shift = np.concatenate(left).real.max() - np.concatenate(right).real.min()
    shift += random.uniform(-0.15, 0.1) + 1j * random.normal(0, 0.08)
    return _render_curves(left + [curve + shift for curve in right], random, width_scale=0.75)


def _draw_blob(random: RandomState) -> np.ndarray:
    """A shaded area with no strokes, like an ink blot or a photographed object."""
    outline, shading = (
        ndimage.gaussian_filter(random.randn(28, 28), sigma) * sigma * 3.5  # to variance 1
        for sigma in (3, random.uniform(0.5, 3))
    )
    y, x = np.abs(np.indices((28, 28)) - 13.5) / random.uniform(4, 15, (2, 1, 1))
    inside = np.clip(8 * (1 - np.maximum(x, y) + 0.2 * outline), 0, 1)
    gray = random.uniform(0.3, 1.2) + random.uniform(0, 0.3) * shading
    return np.rint(255 * inside * np.clip(gray, 0, 1))


def _sample_curves(template: str, aspect: float, random: RandomState) -> Curves:
    """A stroke template in a random style, about 1 high and `aspect` wide, centered on 0."""
    # Jitter applies to grid points, so the curves that meet there stay joined.
    grid = np.add.outer(np.linspace(-0.5, 0.5, 10), np.linspace(-0.5j, 0.5j, 10)).ravel()
    grid += JITTER_STDDEV * (random.randn(100) + 1j * random.randn(100))
    bend = BEND_STDDEV * (random.randn(3) + 1j * random.randn(3))
    width = aspect * random.lognormal(0, LOG_WIDTH_STDDEV)
    slant = random.normal(0.1, SLANT_STDDEV)  # most handwriting slants to the right
    rotation = np.exp(1j * random.normal(0, ROTATION_STDDEV))

    curves = []
    for text in template.split(","):
        points = grid[[int(point) for point in text.split()]]
        curve = _get_spline_matrix(len(points)) @ points
        x, y = curve.real, curve.imag
        curve = curve + bend @ [x * x, 2 * x * y, y * y]
        curves.append(rotation * (width * curve.real + (1j - slant) * curve.imag))
    return curves


@lru_cache(maxsize=None)
def _get_spline_matrix(points: int) -> np.ndarray:
    """The matrix that maps `points` control points to samples of their cubic spline."""
    spline = CubicSpline(np.arange(points), np.eye(points), bc_type="natural")
    return spline(np.linspace(0, points - 1, 6 * points))


def _render_curves(curves: Curves, random: RandomState, width_scale: float = 1.0) -> np.ndarray:
    """Renders `curves` like an MNIST image. `width_scale` multiplies the random stroke width."""
    width = width_scale * np.exp(random.uniform(*np.log(STROKE_WIDTH_RANGE)))
    points = np.concatenate(curves)
    scale = (MNIST_BOX_SIZE - width) / max(np.ptp(points.real), np.ptp(points.imag))
    # Evenly spaced samples approximate the strokes' center of mass.
    samples = np.concatenate([_resample_curve(scale * curve) for curve in curves])
    samples += 14 + 14j - samples.mean()
    dx, dy = (np.arange(28) - coordinates[:, None] for coordinates in (samples.real, samples.imag))
    distance = np.sqrt((dy[:, :, None] ** 2 + dx[:, None, :] ** 2).min(axis=0))
    return np.rint(255 * np.clip(width / 2 + 0.5 - distance, 0, 1))


def _resample_curve(curve: np.ndarray) -> np.ndarray:
    """Points along a curve, about half a pixel apart."""
    arc_length = np.append(0, np.abs(np.diff(curve)).cumsum())
    return np.interp(np.linspace(0, arc_length[-1], 2 + int(2 * arc_length[-1])), arc_length, curve)
