import numpy as np
import pytest

from harness.preprocessing.components import Component
from harness.preprocessing.text_lines import find_lines, find_spaces


def make_component(left, top=0):
    return Component(np.ones((30, 20)), left, round(top))


@pytest.mark.parametrize(("slope", "sag"), [(0, 0), (0.25, 0), (-0.25, 0), (0, 40)])
def test_slanted_and_curved_lines_are_separated(slope, sag):
    lines = [
        [make_component(x, y + slope * x + sag * np.sin(x / 190)) for x in range(indent, 600, 30)]
        for y, indent in ((200, 120), (250, 0), (300, 60))
    ]
    components = sum(lines, [])
    np.random.RandomState(0).shuffle(components)
    assert [line.components for line in find_lines(components)[0]] == lines


@pytest.mark.parametrize(
    ("lefts", "spaces"),
    [
        ([0, 25, 80, 105], [2]),
        ([0, 45, 90, 135], []),
        ([0, 55, 110], [1, 2]),
        ([0, 21, 46], []),
        ([0, 200], [1]),
    ],
)
def test_find_spaces_detects_wide_gaps(lefts, spaces):
    assert (
        np.flatnonzero(find_spaces([make_component(left) for left in lefts], 30)).tolist() == spaces
    )
