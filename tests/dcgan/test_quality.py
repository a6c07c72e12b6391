import numpy as np
import pytest
from scipy import ndimage

import dcgan
import train_dcgan
from dcgan import metrics, quality
from tests.graphs import read_weights


def test_random_features_rank_real_blurred_and_repeated_images(mnist):
    extract_features = quality.build_feature_extractor((28, 28, 1))
    reference = extract_features(mnist.train.images[:1000])
    real = mnist.train.images[1000:1500]
    candidates = [real, ndimage.gaussian_filter(real, (0, 1, 1)), np.resize(real[:20], real.shape)]
    distances = [
        metrics.compute_frechet_distance(extract_features(x), reference) for x in candidates
    ]
    assert 2 * distances[0] < min(distances[1:])


def test_quality_curve_is_logged_and_leaves_weights_unchanged(
    capsys, monkeypatch, tmp_path, small_set, tiny_models
):
    monkeypatch.setattr(quality, "MIN_INTERVAL_STEPS", 10)
    results = train_dcgan.train(data=small_set, steps=30, out=tmp_path / "a").run.read_results()
    assert "frechet_distance" in capsys.readouterr().err
    assert results["quality"]["label_agreement"]["real"] > 0.6
    distances = results["quality"]["frechet_distance"]
    assert distances["generated"] > 3 * distances["real"]
    assert any("do not match their labels" in warning for warning in results["warnings"])
    rows = (tmp_path / "a/metrics.csv").read_text().splitlines()
    assert [not row.endswith(",") for row in rows[1:]] == [False, True, True, True]

    monkeypatch.setattr(quality, "MIN_RUN_STEPS", 31)
    train_dcgan.train(data=small_set, steps=30, out=tmp_path / "b")
    np.testing.assert_equal(read_weights(tmp_path / "a"), read_weights(tmp_path / "b"))


@pytest.mark.parametrize(("last_distance", "best_step"), [(2.0, 20), (1.1, 40)])
def test_best_checkpoint_is_kept_only_if_clearly_better(
    monkeypatch, tmp_path, small_set, tiny_models, last_distance, best_step
):
    distances = iter([0.2, 3.0, 1.0, 1.5, last_distance])  # the first is that of real images
    monkeypatch.setattr(metrics, "compute_frechet_distance", lambda *_: next(distances))
    monkeypatch.setattr(quality, "MIN_INTERVAL_STEPS", 10)
    run = train_dcgan.train(data=small_set, steps=40, out=tmp_path).run
    assert dcgan.load(tmp_path, checkpoint="best").step == best_step
    assert ("--checkpoint best" in run.read_results()["trend"]) == (best_step == 20)
