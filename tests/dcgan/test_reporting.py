from unittest.mock import Mock

import pytest

from dcgan.reporting import describe_trend, diagnose_failures, is_grid_due


def make_quality(distance, agreement):
    return {
        "frechet_distance": {"generated": distance, "real": 0.2},
        "label_agreement": {"generated": agreement, "real": 0.95},
    }


def test_diagnose_accepts_a_healthy_run():
    assert diagnose_failures(make_quality(0.4, 0.9), stddev_ratio=0.9) == []


@pytest.mark.parametrize(
    ("distance", "agreement", "stddev_ratio", "expected"),
    [(5, 0.9, 0.9, "25 times"), (0.4, 0.2, 0.9, "their labels"), (0.4, 0.9, 0.1, "Mode collapse")],
)
def test_diagnose_names_each_failure(distance, agreement, stddev_ratio, expected):
    (warning,) = diagnose_failures(make_quality(distance, agreement), stddev_ratio)
    assert expected in warning


@pytest.mark.parametrize(
    ("last", "expected"), [(0.5, "still improving"), (1.0, "stopped"), (2.0, "Step 20 was better")]
)
def test_describe_trend_compares_the_last_distance_with_the_lowest(last, expected):
    assert expected in describe_trend({10: 3.0, 20: 1.0, 30: last})


def list_grid_steps(step_count, **runtime):
    run = Mock(steps=step_count, config=Mock(runtime=runtime))
    return [step for step in range(step_count + 1) if is_grid_due(run, step)]


def test_grids_are_more_frequent_early_unless_sample_every_is_given():
    steps = list_grid_steps(600)
    assert (steps[:3], steps[-3:]) == ([0, 5, 10], [300, 400, 500])
    assert list_grid_steps(100, sample_every=40) == [0, 40, 80]
