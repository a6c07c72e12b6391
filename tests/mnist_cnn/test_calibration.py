import numpy as np
import pytest
from scipy.special import softmax

from harness.ocr.confidence import CONFIDENCE_THRESHOLD
from mnist_cnn.augmentation import synthetic
from mnist_cnn.calibration import fit_temperature, scale_logits
from tests.support import sample_normal


@pytest.mark.parametrize("temperature", [0.5, 3, 1e5])
def test_fit_temperature_recovers_the_true_value(temperature):
    logits = 2 * sample_normal(4000, 5)
    labels = np.argmax(logits + np.random.RandomState(1).gumbel(size=logits.shape), axis=1)
    assert fit_temperature(logits * temperature, labels) == pytest.approx(temperature, rel=0.06)


@pytest.mark.parametrize(("temperature", "powers"), [(0.5, [2, 1]), (2.0, [0.5, 0.5])])
def test_scale_logits_never_raises_a_low_confidence(session, temperature, powers):
    probabilities = np.float32([[0.8, 0.1, 0.1], [0.4, 0.3, 0.3]])
    expected = probabilities ** np.array(powers)[:, None]
    logits = session.run(scale_logits(np.log(probabilities), temperature))
    np.testing.assert_allclose(softmax(logits, 1), expected / expected.sum(1, keepdims=True), 1e-5)


def test_confidence_is_calibrated_and_low_for_outliers(classifier, mnist):
    confidence = classifier.predict(mnist.test.images).max(axis=1)
    assert confidence.mean() == pytest.approx(
        classifier.run.read_results()["test_accuracy"], abs=0.02
    )
    outliers = synthetic.synthesize_outliers(200, np.random.RandomState(7))
    assert np.mean(classifier.predict(outliers).max(axis=1) < CONFIDENCE_THRESHOLD) > 0.75
