import numpy as np

from harness.preprocessing.ruling_lines import remove_ruling_lines
from tests.degradation import draw_ruling_lines

SHAPE = 200, 300
SHEET = np.ones(SHAPE, bool)


def is_foreground(*boxes):
    foreground = np.zeros(SHAPE, np.float32)
    for left, top, right, bottom in boxes:
        foreground[top:bottom, left:right] = 0.8
    return foreground


def test_bent_lines_are_removed_and_crossing_strokes_kept():
    stroke = is_foreground((150, 40, 155, 160))
    ruling_lines = 0.8 * draw_ruling_lines(SHAPE, 45, 2, 0.05, 0.02, np.random.RandomState(0))
    foreground = remove_ruling_lines(np.maximum(stroke, ruling_lines), SHEET)
    assert foreground[stroke > 0].all()
    assert foreground[:, :145].sum() + foreground[:, 160:].sum() < 0.01 * ruling_lines.sum()


def test_boxes_are_removed_unless_keep_boxes():
    dividers = [(x, 50, x + 2, 150) for x in (20, 150, 278)]
    boxes, stroke = (
        is_foreground((20, 50, 280, 52), (20, 148, 280, 150), *dividers),
        is_foreground((80, 65, 83, 135)),
    )
    assert np.array_equal(remove_ruling_lines(boxes + stroke, SHEET), stroke)
    assert np.array_equal(remove_ruling_lines(boxes, SHEET, keep_boxes=True), boxes)


def test_underline_is_removed_and_dash_kept():
    line, stroke = is_foreground((30, 130, 270, 132)), is_foreground((80, 70, 84, 120))
    assert np.array_equal(remove_ruling_lines(line + stroke, SHEET), stroke)
    assert np.array_equal(remove_ruling_lines(line, SHEET), line)


def test_strokes_of_a_tightly_cropped_4_are_kept():
    four = is_foreground((0, 0, 4, 120), (0, 116, 300, 120), (200, 0, 204, 200))
    assert np.array_equal(remove_ruling_lines(four, SHEET), four)
