import numpy as np
import pytest

from harness.ocr.confidence import Character, OcrResult
from harness.ocr.views import iterate_views, vote_on_text


def make_result(text, confidence=0.99):
    return OcrResult(Character(label, confidence, 0, (0, 0, 1, 1), None) for label in text)


def test_vote_keeps_a_unanimous_text_confident():
    result = vote_on_text([make_result("2718")] * 3)
    assert result.text == "2718" and result.confidence > 0.95


def test_vote_never_makes_a_low_confidence_high():
    assert 0 < vote_on_text([make_result("7", 0.45)] * 3).confidence < 0.5


def test_vote_prefers_the_majority_to_the_first_view():
    assert vote_on_text(list(map(make_result, ["2118", "2718", "2718"]))).text == "2718"


@pytest.mark.parametrize("others", [("2118", "2218"), ("218", "218"), ("27418", "27.18")])
def test_vote_lowers_only_the_disputed_character(others):
    result = vote_on_text([make_result("2718", 1), *(make_result(text, 0.7) for text in others)])
    assert result.text == "2718" and result.confidence < 0.5
    assert sum("other views" in character.doubt for character in result) == 1


def test_vote_counts_an_empty_view_against_every_character():
    result = vote_on_text([make_result("27"), OcrResult(), OcrResult()])
    assert [character.confidence < 0.5 for character in result] == [True, True]


@pytest.mark.parametrize(("text_height", "width"), [(20, 400), (80, 250), (300, 200)])
def test_views_of_high_text_are_downscaled_by_at_most_half(text_height, width):
    _, darker = iterate_views(np.full((400, 400), 128, np.uint8), text_height)
    assert darker.shape[1] == width and np.all(darker == 64)
