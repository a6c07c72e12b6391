import numpy as np

from dcgan import evaluation
from tests.support import save_npz


def test_mode_collapse_has_precision_but_no_recall(
    monkeypatch, tmp_path, mnist, generator, classifier
):
    test = mnist.test.sample(300)
    one_of_each = test.images[np.unique(test.labels, return_index=True)[1]]
    monkeypatch.setattr(evaluation, "NEAREST_NEIGHBOR_SAMPLES", 100)
    monkeypatch.setattr(generator, "sample", lambda labels, count: one_of_each[np.int32(labels)])
    data = save_npz(tmp_path / "test.npz", images=test.images, labels=test.labels)
    scores = evaluation.evaluate(generator, classifier, data)
    assert scores["precision"]["generated"] == 1
    assert scores["recall"]["generated"] < 0.05


def test_perfect_samples_match_real_scores_on_imbalanced_data(
    monkeypatch, tmp_path, mnist, generator, classifier
):
    def select_class(digit):
        return mnist.train.images[mnist.train.labels == digit]

    def sample_real_images(labels, count):
        return np.array([pools[label][index] for index, label in enumerate(labels, 1000)])

    pools, labels = {"0": select_class(0), "1": select_class(1)}, np.repeat([0, 1], [300, 30])
    train, test = (np.vstack([pools["0"][n:][:300], pools["1"][n:][:30]]) for n in (0, 500))
    data = save_npz(tmp_path / "a.npz", x_train=train, y_train=labels, x_test=test, y_test=labels)
    monkeypatch.setattr(evaluation, "NEAREST_NEIGHBOR_SAMPLES", 330)
    monkeypatch.setattr(generator, "sample", sample_real_images)
    distances = evaluation.evaluate(generator, classifier, data)["frechet_distance"]
    assert distances["generated"] < 2 * distances["real"]
