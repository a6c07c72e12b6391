import numpy as np
import pytest

import train_cnn
import train_dcgan
from harness.errors import UserError
from harness.runs.datasets import load_run_dataset
from harness.tensorflow import tf
from harness.training.initial_weights import initialize_variables
from mnist_cnn.augmentation import synthetic
from tests.graphs import read_weights, stop_after_step
from tests.support import sample_normal, save_npz

pytestmark = pytest.mark.usefixtures("no_plots")


def save_renamed_classes(tmp_path, mnist):
    """Sevens and threes under their names, and fours as a new class."""
    indices = np.flatnonzero(np.isin(mnist.train.labels[:600], [3, 4, 7]))
    labels = [{3: "3", 4: "-x", 7: "7"}[label] for label in mnist.train.labels[indices]]
    return save_npz(tmp_path / "a.npz", images=mnist.train.images[indices], labels=labels)


def test_warm_start_matches_classifier_classes_by_name(tmp_path, mnist, classifier):
    source = classifier.run.path
    before = {file: file.stat().st_mtime_ns for file in source.rglob("*")}
    data, out = save_renamed_classes(tmp_path, mnist), tmp_path / "run"
    new = train_cnn.train(init_from=source, data=data, out=out, steps=1, learning_rate=1e-12)
    assert (new.class_names, new.run.config.settings["recipe"]) == (["3", "7", "-x"], "fine-tune")
    original, tuned = read_weights(source), read_weights(out)
    np.testing.assert_allclose(tuned["conv2/Variable"], original["conv2/Variable"], atol=1e-8)
    np.testing.assert_allclose(
        tuned["fc2/Variable"][:, :2], original["fc2/Variable"][:, [3, 7]], atol=1e-8
    )
    assert tuned["fc2/Variable_1"][2] == np.float32(0.1)
    assert {file: file.stat().st_mtime_ns for file in source.rglob("*")} == before


def test_warm_start_keeps_generator_classes(tmp_path, mnist, generator):
    keywords = {
        "data": save_renamed_classes(tmp_path, mnist),
        "out": tmp_path / "run",
        "recipe": "original",
    }
    new = train_dcgan.train(init_from=generator.run.path, steps=1, learning_rate=1e-12, **keywords)
    z = sample_normal(1, 100).clip(-1, 1)
    original, three = generator.generate(z, np.eye(10)[[7]]), generator.generate(z, np.eye(10)[[3]])
    tuned = new.generate(z, np.eye(3)[[1]]).astype(int)
    assert (
        np.abs(tuned - original).mean() < 0.3 * np.abs(tuned - three).mean()
    )  # its statistics have moved


def test_fine_tuning_keeps_outliers_at_low_confidence(tmp_path, small_set, classifier):
    tuned = train_cnn.train(
        init_from=classifier.run.path, data=small_set, steps=40, out=tmp_path / "a"
    )
    assert tuned.run.config.data.from_mnist
    outliers = synthetic.synthesize_outliers(200, np.random.RandomState(7))
    before, after = (np.mean(c.predict(outliers).max(axis=1) < 0.5) for c in (classifier, tuned))
    assert after > before - 0.05


def test_local_variables_are_initialized(session):
    _, mean = tf.metrics.mean([1.0, 3.0])
    initialize_variables(session, 0, {}, {})
    assert session.run(mean) == 2


def test_fine_tuning_on_a_subset_keeps_every_class(tmp_path, mnist, classifier):
    examples = mnist.train.select(np.flatnonzero(np.isin(mnist.train.labels, [1, 7]))[:24])
    data = save_npz(tmp_path / "a.npz", images=examples.images, labels=examples.labels)
    options = {"init_from": classifier.run.path, "data": data, "out": tmp_path / "run", "steps": 10}
    with pytest.MonkeyPatch.context() as patches, pytest.raises(KeyboardInterrupt):
        stop_after_step(patches, 5)
        train_cnn.train(**options)
    tuned = train_cnn.train(**options)
    assert tuned.class_names == list("0123456789")
    predictions = tuned.predict(mnist.test.images[:500]).argmax(axis=1)
    assert np.mean(predictions == mnist.test.labels[:500]) > 0.95
    assert tuned.evaluate()["count"] == tuned.run.read_results()["test_count"] == 802


@pytest.mark.parametrize("keep_classes", [None, True])
def test_fine_tuning_on_other_classes_names_or_keeps_the_former_ones(
    capsys, tmp_path, mnist, small_set, tiny_models, keep_classes
):
    train_cnn.train(data=small_set, steps=1, out=tmp_path / "source")
    data = save_npz(tmp_path / "a.npz", images=mnist.train.images[:20], labels=["+", "-"] * 10)
    options = {"init_from": tmp_path / "source", "steps": 1, "keep_classes": keep_classes}
    tuned = train_cnn.train(data=data, out=tmp_path / "run", **options)
    assert len(tuned.class_names) == (12 if keep_classes else 2)
    assert ("Dropping the classes 0, 1, 2" in capsys.readouterr().err) != bool(keep_classes)
    again = train_cnn.train(init_from=tmp_path / "run", steps=1, out=tmp_path / "again")
    assert again.class_names == tuned.class_names


def test_fine_tuning_inherits_the_loss_and_the_model_options(
    capsys, tmp_path, small_set, tiny_models
):
    train_dcgan.train(data=small_set, steps=1, loss="least-squares", z_dim=7, out=tmp_path / "a")
    capsys.readouterr()
    tuned = train_dcgan.train(init_from=tmp_path / "a", steps=1, out=tmp_path / "b")
    assert (tuned.run.config.settings["loss"], tuned.z_dim) == ("least-squares", 7)
    assert "recipe: --steps 1 --z-dim 7 --loss least-squares " in capsys.readouterr().err


def test_fine_tuning_inherits_a_disabled_gradient_penalty(tmp_path, small_set, tiny_models):
    options = {"steps": 1, "loss": "wasserstein", "gradient_penalty": 0}
    train_dcgan.train(data=small_set, out=tmp_path / "a", **options)
    tuned = train_dcgan.train(init_from=tmp_path / "a", steps=1, out=tmp_path / "b")
    assert tuned.run.config.settings["gradient_penalty"] == 0


@pytest.mark.parametrize("unconditional", [False, True])
def test_fine_tuning_rejects_adding_or_removing_labels(
    tmp_path, small_set, tiny_models, unconditional
):
    train_dcgan.train(data=small_set, steps=1, unconditional=unconditional, out=tmp_path / "a")
    with pytest.raises(UserError, match="the weights of .* need --(no-)?unconditional"):
        train_dcgan.train(init_from=tmp_path / "a", unconditional=not unconditional)


def test_fine_tuning_a_stopped_gan_starts_from_its_loaded_weights(
    monkeypatch, tmp_path, small_set, tiny_models
):
    with monkeypatch.context() as patches, pytest.raises(KeyboardInterrupt):
        stop_after_step(patches, 15)
        train_dcgan.train(data=small_set, steps=19, ema_fraction=1, out=tmp_path / "a")
    tuned = train_dcgan.train(init_from=tmp_path / "a", steps=1, lr=1e-12, out=tmp_path / "b")
    expected = read_weights(tmp_path / "a")["average/g_first/weights"]
    np.testing.assert_allclose(tuned.weights["g_first/weights"], expected, atol=1e-7)


def test_classes_do_not_match_between_kinds_of_images(tmp_path, small_set, tiny_models):
    train_cnn.train(data=small_set, steps=5, out=tmp_path / "a")
    options = {"pictures": "plain", "steps": 1, "lr": 1e-12, "out": tmp_path / "b"}
    tuned = train_cnn.train(init_from=tmp_path / "a", **options)
    source = read_weights(tmp_path / "a")
    np.testing.assert_allclose(
        tuned.weights["hidden/Variable"], source["hidden/Variable"], atol=1e-7
    )
    assert (source["last/Variable_1"] != np.float32(0.1)).all()
    np.testing.assert_allclose(tuned.weights["last/Variable_1"], 0.1, atol=1e-7)


def test_existing_run_rejects_another_source_or_other_classes(
    tmp_path, mnist, small_set, tiny_models
):
    for seed in (0, 1):
        train_cnn.train(data=small_set, steps=1, seed=seed, out=tmp_path / f"{seed}/source")
    data = save_npz(tmp_path / "a.npz", images=mnist.train.images[:20], labels=[1, 7] * 10)
    out = tmp_path / "run"
    train_cnn.train(init_from=tmp_path / "0/source", data=data, steps=1, out=out)
    with pytest.raises(UserError, match="is a run with --keep-classes;"):
        train_cnn.train(keep_classes=False, out=out)
    with pytest.raises(UserError, match="is a run with --init-from"):
        train_cnn.train(init_from=tmp_path / "1/source", out=out)
    (tmp_path / "0/source").rename(tmp_path / "moved")
    assert train_cnn.train(init_from=tmp_path / "moved", keep_classes=True, out=out).run.finished


def test_fine_tuning_warns_if_its_source_had_no_validation_split(
    capsys, tmp_path, small_set, tiny_models
):
    for name, fraction in [("a", 0), ("b", None)]:
        train_cnn.train(data=small_set, steps=1, validation_fraction=fraction, out=tmp_path / name)
        train_cnn.train(
            init_from=tmp_path / name, recipe="tuned", steps=1, out=tmp_path / f"{name}2"
        )
        assert ("run's validation images" in capsys.readouterr().err) == (fraction == 0)


def test_unconditional_fine_tuning_retains_no_classes(tmp_path, mnist, small_set, tiny_models):
    train_dcgan.train(data=small_set, steps=1, unconditional=True, out=tmp_path / "a")
    data = save_npz(tmp_path / "a.npz", images=mnist.train.images[:20], labels=[1, 7] * 10)
    train_dcgan.train(init_from=tmp_path / "a", data=data, steps=1, out=tmp_path / "b")
    assert not (tmp_path / "b/retained.npz").exists()


def test_retained_classes_pass_on_their_background(tmp_path, mnist, small_set, tiny_models):
    options = {"pictures": "plain", "steps": 1}
    train_cnn.train(data=small_set, out=tmp_path / "source", **options)
    examples = mnist.test.select_classes(["3", "7"]).sample(40)
    labels = np.array(examples.class_names)[examples.labels]
    on_white = save_npz(tmp_path / "a.npz", images=255 - examples.images, labels=labels)
    tuned = train_cnn.train(
        init_from=tmp_path / "source", data=on_white, out=tmp_path / "run", **options
    )
    assert len(tuned.class_names) == 10 and tuned.preprocessing.dark_background
    assert not load_run_dataset(tuned.run).train.images[:, 0, 0].any()
