"""The textbook variants and unfinished runs, through every command."""

import json
from unittest.mock import Mock

import numpy as np
import pytest
from PIL import Image

import dcgan
import ops
import train_cnn
import train_dcgan
from dcgan import figures
from dcgan.__main__ import main
from harness.errors import UserError
from harness.tensorflow import tf
from tests import models
from tests.graphs import read_weights, run_saved_model, stop_after_step
from tests.support import capture_error, capture_output, read_grayscale_png, save_image, save_npz


@pytest.fixture(scope="module")
def unconditional(tmp_path_factory, small_set):
    options = {"unconditional": True, "z_dim": 16, "loss": "wasserstein", "batch_size": 4}
    return train_dcgan.train(data=small_set, steps=2, out=tmp_path_factory.mktemp("u"), **options)


def test_unconditional_model_has_no_label_inputs_and_ends_in_tanh(unconditional):
    shapes = unconditional.graph.weight_shapes
    assert shapes["g_fully_connected1/weights"] == [16, 1024]
    assert shapes["d_conv2d1/weights"] == [5, 5, 1, 11]
    assert unconditional.run.config.settings["gradient_penalty"] == 10
    z = np.full((2, 16), 0.5)
    outputs = unconditional.layers(z)["g_deconv2d4"][..., 0]
    assert outputs.min() < 0
    np.testing.assert_allclose(unconditional.generate(z), 127.5 * (outputs + 1), atol=0.51)


def test_unconditional_run_works_with_each_command(capsys, tmp_path, mnist, unconditional):
    def run_command(*arguments):
        return capture_output(capsys, main, *arguments, "--run", unconditional.run.path)

    run_command("sample", "--out", tmp_path / "a.png")
    assert read_grayscale_png(tmp_path / "a.png").shape == (280, 280)
    run_command("sample", "--count", 3, "--out", tmp_path / "a.npz")
    assert list(np.load(tmp_path / "a.npz")) == ["images"]
    run_command("interpolate", "--out", tmp_path / "b.png")
    assert read_grayscale_png(tmp_path / "b.png").shape == (28, 31 * 28)
    digit = save_image(tmp_path / "digit.png", mnist.test.images[0])
    run_command("project", digit, "--out", tmp_path / "c.png")
    assert read_grayscale_png(tmp_path / "c.png").shape == (28, 56)
    run_command("export", "--out", tmp_path / "model")
    z = np.zeros((1, 16))
    exported = run_saved_model(tmp_path / "model", z=z)["images"]
    np.testing.assert_allclose(exported, unconditional.generate(z).astype(int), atol=1)
    with pytest.raises(UserError, match="is unconditional, so it takes no labels"):
        unconditional.sample([3])


def test_unconditional_evaluation_has_only_label_free_scores(unconditional, classifier):
    scores = dcgan.evaluate(unconditional, classifier, count=20)
    assert list(scores) == ["frechet_distance", "precision", "recall", "distance_to_training"]


def test_generator_outside_its_declared_range_is_rejected(capsys, monkeypatch, tmp_path, small_set):
    models.patch_models(monkeypatch, generator={"activation": tf.tanh})
    message = capture_error(capsys, train_dcgan.main, "--data", small_set, "--out", tmp_path)
    assert "outside its declared range of 0 to 1" in message


@pytest.mark.parametrize(
    ("script", "optimizer", "slot_count"),
    [(train_cnn, "sgd", 3), (train_cnn, "rmsprop", 6), (train_dcgan, "rmsprop", 16)],
)
def test_optimizer_flag_selects_the_optimizer(
    monkeypatch, tmp_path, small_set, tiny_models, script, optimizer, slot_count
):
    stop_after_step(monkeypatch, 1)
    with pytest.raises(KeyboardInterrupt):
        script.train(data=small_set, steps=2, optimizer=optimizer, out=tmp_path)
    names = "".join(read_weights(tmp_path))
    assert (names.count("Momentum" if optimizer == "sgd" else "RMSProp"), names.count("Adam")) == (
        slot_count,
        0,
    )


def test_stopped_run_loads_its_ema_with_recalibrated_batch_norm(
    monkeypatch, tmp_path, small_set, tiny_models
):
    with monkeypatch.context() as patches, pytest.raises(KeyboardInterrupt):
        stop_after_step(patches, 15)
        train_dcgan.train(data=small_set, steps=19, ema_fraction=1, out=tmp_path)
    before = {file: file.stat().st_mtime_ns for file in tmp_path.rglob("*")}
    saved = read_weights(tmp_path)
    generator = dcgan.load(tmp_path)
    weights = generator.weights["g_first/weights"]
    np.testing.assert_array_equal(weights, saved["average/g_first/weights"])
    assert not np.array_equal(weights, saved["g_first/weights"])
    # z is uniform in [-1, 1], with variance 1/3, and each label has a tenth of the samples.
    expected = (weights[:100] ** 2).sum(0) / 3 + weights[100:].var(0)
    assert np.mean(generator.weights["g_bn/moving_variance"] / expected) == pytest.approx(
        1, abs=0.05
    )
    assert generator.sample().shape == (10, 28, 28)
    assert {file: file.stat().st_mtime_ns for file in tmp_path.rglob("*")} == before
    assert train_dcgan.train(out=tmp_path).run.finished


def test_finished_run_with_more_steps_names_init_from(unconditional):
    with pytest.raises(UserError, match="finished after 2 steps.*--init-from"):
        train_dcgan.train(out=unconditional.run.path, steps=3)


def test_evaluate_stores_scores_by_the_most_accurate_classifier(
    capsys, monkeypatch, tmp_path, small_set, tiny_models
):
    monkeypatch.chdir(tmp_path)
    for steps in (100, 25):
        train_cnn.train(data=small_set, steps=steps)
    train_dcgan.train(data=small_set, steps=1)
    assert "by classifier cnn-1#" in capture_output(capsys, main, "evaluate", "--count", 20)
    capture_output(capsys, main, "evaluate", "--count", 20, "--classifier", "runs/cnn-2")
    capture_output(capsys, main, "evaluate", "--count", 20, "--checkpoint", "best")
    assert len(json.loads((tmp_path / "runs/dcgan-1/evaluation.json").read_text())) == 3
    table = capture_output(capsys, main, "compare", "--csv", "table.csv")
    assert table.count("Evaluated by classifier") == 3
    assert (tmp_path / "table.csv").read_text().count("recall, by classifier") == 9


def test_annotated_sample_is_png_or_pdf_and_replaces_itself(capsys, tmp_path, generator):
    for name in ("a.pdf", "a.pdf", "a.png"):
        flags = ["--labels", "3,7", "--annotate", "--out", tmp_path / name]
        capture_output(capsys, main, "sample", "--run", generator.run.path, *flags)
    assert (tmp_path / "a.pdf").read_bytes().startswith(b"%PDF")
    pixels = np.asarray(Image.open(tmp_path / "a.png").convert("L"))
    assert min(np.mean(half < 10) for half in np.array_split(pixels, 2, axis=1)) > 0.15


@pytest.mark.parametrize(
    ("script", "lines"),
    [
        (train_cnn, ["conv2 14×14×64 51,264", "Total 3,274,634"]),
        (
            train_dcgan,
            ["g_deconv2d4 28×28×1 3,451", "Total 7,065,211", "d_fully_connected3 1024 3,726,336"],
        ),
    ],
)
def test_summary_prints_layers_and_writes_nothing(capsys, tmp_path, small_set, script, lines):
    flags = ["--summary", "--data", small_set, "--out", tmp_path / "run"]
    printed = capture_output(capsys, script.main, *flags).splitlines()
    assert set(lines) <= {" ".join(line.split()) for line in printed}
    assert not (tmp_path / "run").exists()


def test_labels_have_no_effect_on_an_unconditional_run(tmp_path, mnist, tiny_models):
    images = mnist.train.images[:100]
    for name, labels in [("balanced", [0, 1] * 50), ("imbalanced", [0] * 97 + [1] * 3)]:
        arrays = {"x_train": images, "y_train": labels, "x_test": images[:2], "y_test": [0, 1]}
        data = save_npz(tmp_path / f"{name}.npz", **arrays)
        train_dcgan.train(data=data, unconditional=True, steps=2, out=tmp_path / name)
    np.testing.assert_equal(
        read_weights(tmp_path / "balanced"), read_weights(tmp_path / "imbalanced")
    )


def test_range_check_tolerates_rounding(monkeypatch, tmp_path, small_set, no_plots):
    models.patch_models(monkeypatch, generator={"activation": lambda h: tf.sigmoid(99 * h) + 2e-7})
    assert train_dcgan.train(data=small_set, steps=1, out=tmp_path).run.finished


def test_metric_may_be_named_like_a_real_score(monkeypatch, tmp_path, small_set, tiny_models):
    def add_metric(*arguments):
        train_op, metrics = build_train_op(*arguments)
        return train_op, {**metrics, "real_d_loss": metrics["d_loss"] / 2}

    build_train_op = train_dcgan.build_train_op
    monkeypatch.setattr(train_dcgan, "build_train_op", add_metric)
    results = train_dcgan.train(data=small_set, steps=1, out=tmp_path).run.read_results()
    assert "real_d_loss" in results["last_metrics"] and results["quality"] == {}


def test_evaluate_rejects_one_sample_and_a_classifier_at_chance(
    monkeypatch, tmp_path, small_set, unconditional, classifier, no_plots
):
    with pytest.raises(UserError, match="count is 1; expected at least 2"):
        dcgan.evaluate(unconditional, classifier, count=1)
    models.patch_models(monkeypatch, deepnn={"after": lambda h: 0 * h})
    constant = train_cnn.train(data=small_set, steps=1, out=tmp_path)
    with pytest.raises(UserError, match="is near chance"):
        dcgan.evaluate(unconditional, constant)


def test_evaluate_flattens_feature_maps(monkeypatch, tmp_path, small_set, unconditional, no_plots):
    def build_without_hidden_dense_layer(x, classes, **_):
        h = tf.nn.avg_pool(tf.reshape(x, [-1, 28, 28, 1]), 2, 2, "SAME")
        return ops.fully_connected(tf.reshape(h, [-1, 196]), classes), None

    monkeypatch.setattr(train_cnn, "deepnn", build_without_hidden_dense_layer)
    classifier = train_cnn.train(data=small_set, steps=100, lr=0.03, out=tmp_path)
    distances = dcgan.evaluate(unconditional, classifier, count=100)["frechet_distance"]
    assert distances["generated"] > distances["real"] > 0


def test_annotated_sample_takes_the_moved_data(capsys, monkeypatch, tmp_path, mnist, tiny_models):
    save_grid = Mock()
    monkeypatch.chdir(tmp_path)
    train_dcgan.train(data=save_npz(tmp_path / "a.npz", images=mnist.train.images[:20]), steps=1)
    (tmp_path / "a.npz").rename("b.npz")
    arguments = ["sample", "--annotate", "--out", "a.png"]
    assert "--data" in capture_error(capsys, main, *arguments)
    monkeypatch.setattr("dcgan.figures.save_annotated_grid", save_grid)
    capture_output(capsys, main, *arguments, "--data", "b.npz")
    assert len(save_grid.call_args[0][3]) == 18


def test_annotated_grid_has_other_real_images_in_each_row_of_a_class(monkeypatch, tmp_path, mnist):
    make_grid = Mock(wraps=figures.make_grid)
    monkeypatch.setattr(figures, "make_grid", make_grid)
    samples = np.zeros((3, 4, 28, 28), np.uint8)
    figures.save_annotated_grid(tmp_path / "a.png", samples, ["7"] * 3, mnist.train, 0)
    assert len(np.unique(make_grid.call_args[0][0], axis=0)) == 12
