import json
from concurrent.futures import ThreadPoolExecutor
from unittest.mock import Mock

import numpy as np
import pytest
from scipy.special import log_softmax

import ops
import train_cnn
from harness.errors import UserError
from harness.runs.datasets import load_run_dataset
from harness.tensorflow import tf
from harness.training.input_pipeline import InputPipeline
from mnist_cnn.recipes import Recipe
from tests import models
from tests.graphs import read_weights
from tests.support import capture_error, capture_output, change_directory, sample_normal, save_npz


def test_short_run_learns_and_writes_its_outputs(workspace):
    run = workspace / "runs/cnn-1"
    results = json.loads((run / "results.json").read_text())
    assert results["test_accuracy"] > 0.98
    assert results["steps"] == 750
    assert json.loads((run / "config.json").read_text())["versions"]["tensorflow"] == tf.__version__
    assert {"curves.png", "confusion.png", "mistakes.png"} <= {file.name for file in run.iterdir()}

    header, *rows = (run / "metrics.csv").read_text().splitlines()
    assert (header, len(rows)) == ("step,loss,accuracy,val_loss,val_accuracy", 76)
    assert float(rows[-1].split(",")[-1]) == pytest.approx(results["val_accuracy"], abs=0.025)
    assert 0.5 < float(rows[-1].split(",")[-2]) < 0.65  # the entropy of a smoothed label is 0.5
    events = [e for file in run.glob("events.*") for e in tf.train.summary_iterator(str(file))]
    tags = {value.tag for event in events for value in event.summary.value}
    assert tags == {"loss", "accuracy", "val_loss", "val_accuracy", "confusion", "mistakes"}


def test_original_recipe_fails_with_init_mean_one(capsys, tmp_path, small_set, no_plots):
    def measure_accuracy(name, *flags):
        flags += ("--recipe", "original", "--steps", 60, "--data", small_set)
        capture_output(capsys, train_cnn.main, *flags, "--out", tmp_path / name)
        return json.loads((tmp_path / name / "results.json").read_text())["test_accuracy"]

    assert measure_accuracy("zero") > 0.55
    assert measure_accuracy("one", "--init-mean", 1) < 0.3
    assert read_weights(tmp_path / "one")["fc1/Variable"].mean() == pytest.approx(1, abs=0.01)


@pytest.mark.parametrize(
    "flags",
    [
        "--epochs 0",
        "--epochs nan",
        "--steps 1.5",
        "--steps 5 --epochs 1",
        "--batch-size 0",
        "--learning-rate -1",
        "--seed -1",
        "--recipe best",
        "--data nowhere",
        "--data a.npz --data b.npz",
    ],
)
def test_invalid_flag_gives_one_error_and_no_output(capsys, tmp_path, flags):
    with change_directory(tmp_path):
        line = capture_error(capsys, train_cnn.main, *flags.split())
    assert flags.split()[0] in line or "nowhere does not exist" in line
    assert list(tmp_path.iterdir()) == []


def test_rare_classes_are_learned(monkeypatch, tmp_path, mnist, no_plots):
    """Without oversampling, the worst class of this run has an accuracy of 0."""
    monkeypatch.setattr("mnist_cnn.monitoring.CURVE_IMAGE_COUNT", 10)
    sizes = [2000] * 8 + [20] * 2
    indices = np.concatenate(
        [np.flatnonzero(mnist.train.labels == d)[: sizes[d]] for d in range(10)]
    )
    train, test = mnist.train.select(indices), mnist.train.select(np.arange(57_000, 60_000))
    arrays = {"x_train": train.images, "y_train": train.labels}
    data = save_npz(tmp_path / "a.npz", **arrays, x_test=test.images, y_test=test.labels)
    classifier = train_cnn.train(data=data, steps=150, batch_size=48, out=tmp_path / "run")
    assert min(classifier.evaluate()["per_class"].values()) > 0.8


def test_custom_recipe_trains_in_a_thread(monkeypatch, tmp_path, small_set, no_plots):
    monkeypatch.setitem(train_cnn.RECIPES, "mine", Recipe(min_steps=30, batch_size=20))
    with ThreadPoolExecutor() as pool:
        keywords = {"recipe": "mine", "data": small_set, "out": tmp_path, "plain_ops": True}
        classifier = pool.submit(train_cnn.train, **keywords).result()
    assert classifier.run.steps == 30
    assert not any("fast" in node.name for node in classifier.graph.optimized.node)
    assert classifier.evaluate()["accuracy"] > 0.6
    with pytest.raises(UserError, match="--epochs: '-1' is not a number above 0"):
        train_cnn.train(epochs=-1)


def test_worst_class_is_reported(capsys, tmp_path, mnist, tiny_models):
    images, labels = mnist.train.images[:400], mnist.train.labels[:400]
    unreadable = np.where((labels == 4)[:, None, None], images[0], images)
    data = save_npz(
        tmp_path / "a.npz", x_train=images, y_train=labels, x_test=unreadable, y_test=labels
    )
    printed = capture_output(
        capsys, train_cnn.main, "--data", data, "--steps", 150, "--out", tmp_path / "r"
    )
    assert "The worst class is 4: 0.00% of" in printed


def test_loss_has_label_smoothing_and_logit_adjustment(monkeypatch, session, mnist):
    logits = sample_normal(8, 10)
    monkeypatch.setattr(train_cnn, "deepnn", lambda *_, **__: (tf.Variable(logits), None))
    rare = mnist.train.select(np.flatnonzero(mnist.train.labels[:900] > 0).tolist() + [1] * 20)
    recipe = Recipe(
        steps=100, batch_size=8, label_smoothing=0.2, repeat_rare_classes=True, logit_adjustment=0.5
    )
    inputs = InputPipeline(rare, recipe, seed=0)
    _, metrics = train_cnn.build_train_op(recipe, inputs)
    session.run(tf.global_variables_initializer())
    feed = inputs.get_feed_dict(1)
    logits[:, 0] -= 0.5 * np.log(4)  # 20 zeros, where the average class has 82 images
    targets = 0.02 + 0.8 * np.eye(10)[feed[inputs.labels]]
    expected = -np.sum(targets * log_softmax(logits, 1)) / 8
    assert session.run(metrics["loss"], feed) == pytest.approx(expected, rel=1e-4)


def test_mismatched_reshape_is_rejected(capsys, monkeypatch, tmp_path, small_set):
    models.patch_models(
        monkeypatch,
        deepnn={"width": 64, "after": lambda h: tf.reshape(tf.tile(h, [1, 2]), [-1, 64])},
    )
    message = capture_error(capsys, train_cnn.main, "--data", small_set, "--out", tmp_path)
    assert "8 outputs for 4 inputs" in message


def test_dropout_that_stays_on_at_inference_is_rejected(capsys, monkeypatch, tmp_path, small_set):
    models.patch_models(monkeypatch, deepnn={"norm": lambda h, train: tf.nn.dropout(h, rate=0.25)})
    message = capture_error(capsys, train_cnn.main, "--data", small_set, "--out", tmp_path)
    assert "random at inference" in message and "if train else 1.0" in message


def test_batch_norm_without_is_train_is_rejected(capsys, monkeypatch, tmp_path, small_set, mnist):
    models.patch_models(monkeypatch, deepnn={"norm": lambda h, train: ops.batch_norm_layer(h)})
    message = capture_error(capsys, train_cnn.main, "--data", small_set, "--out", tmp_path)
    assert "rest of its batch" in message and "is_train=train" in message

    models.patch_models(monkeypatch, deepnn={"norm": ops.batch_norm_layer})
    classifier = train_cnn.train(data=small_set, steps=100, out=tmp_path, repeat_rare_classes=False)
    alone = [classifier.predict(image).argmax() for image in mnist.test.images[:50]]
    assert np.mean(alone == mnist.test.labels[:50]) > 0.6
    assert classifier.run.config.settings["repeat_rare_classes"] is False


def test_accuracy_at_chance_is_reported_as_failure(capsys, monkeypatch, tmp_path, small_set):
    models.patch_models(monkeypatch, deepnn={"after": lambda h: 0 * h})
    printed = capture_output(
        capsys, train_cnn.main, "--data", small_set, "--steps", 1, "--out", tmp_path
    )
    assert "failed to learn" in printed and "worst class" not in printed


@pytest.mark.parametrize("name", ["BatchNormalization", "Dense"])
def test_keras_layer_is_rejected_with_the_ops_to_use(
    capsys, monkeypatch, tmp_path, small_set, name
):
    def apply_layer(h):
        return getattr(tf.keras.layers, name)(*[32] * (name == "Dense"))(h)

    models.patch_models(monkeypatch, deepnn={"after": apply_layer})
    message = capture_error(capsys, train_cnn.main, "--data", small_set, "--out", tmp_path)
    assert "Keras layer" in message and "ops.batch_norm_layer" in message


def test_tf_layers_works_or_is_rejected(monkeypatch, tmp_path, small_set):
    models.patch_models(monkeypatch, deepnn={"after": lambda h: tf.layers.dense(h, 32)})
    if tf.__version__.startswith("1."):
        assert "dense/kernel" in train_cnn.train(data=small_set, steps=1, out=tmp_path).weights
    else:
        with pytest.raises(UserError, match="ops.fully_connected"):
            train_cnn.train(data=small_set, steps=1, out=tmp_path)


def test_validation_split_is_a_twelfth_of_each_class_and_is_not_trained_on(mnist):
    dataset = train_cnn.RECIPES["tuned"].prepare_dataset(mnist)
    expected = np.bincount(mnist.train.labels) // 12
    assert np.bincount(dataset.val.labels).tolist() == expected.tolist()
    assert len(dataset.train) == 60_000 - expected.sum()
    assert not {image.tobytes() for image in dataset.val.images} & {
        image.tobytes() for image in dataset.train.images
    }


@pytest.mark.parametrize(("fraction", "split", "count"), [(None, "val", 30), (0, "test", None)])
def test_curves_use_the_datas_own_val_split(tmp_path, mnist, tiny_models, fraction, split, count):
    arrays = {}
    for name, start, stop in [("train", 0, 100), ("val", 100, 130), ("test", 130, 150)]:
        arrays[f"x_{name}"] = mnist.train.images[start:stop]
        arrays[f"y_{name}"] = mnist.train.labels[start:stop] % 2
    data = save_npz(tmp_path / "a.npz", **arrays)
    run = train_cnn.train(
        data=data, steps=1, validation_fraction=fraction, out=tmp_path / "run"
    ).run
    assert run.read_results().get("val_count") == count
    header = (run.path / "metrics.csv").read_text().splitlines()[0]
    assert header == f"step,loss,accuracy,{split}_loss,{split}_accuracy"


def test_added_batch_norm_is_recalibrated(monkeypatch, tmp_path, small_set, mnist, no_plots):
    models.patch_models(monkeypatch, deepnn={"norm": ops.batch_norm_layer})
    classifier = train_cnn.train(data=small_set, steps=3, validation_fraction=0, out=tmp_path)
    images = load_run_dataset(classifier.run).train.images
    h = np.maximum(0, images.reshape(-1, 784) / 255 @ classifier.weights["hidden/Variable"])
    np.testing.assert_allclose(classifier.weights["batch_norm/moving_mean"], h.mean(0), atol=1e-4)


def test_summary_of_an_existing_run_shows_its_own_model(
    capsys, monkeypatch, tmp_path, small_set, no_plots
):
    with monkeypatch.context() as patches:
        models.patch_models(patches, deepnn={"width": 9})
        train_cnn.train(data=small_set, steps=1, out=tmp_path)
    printed = capture_output(capsys, train_cnn.main, "--summary", "--out", tmp_path)
    assert "hidden 9 7,056" in " ".join(printed.split())


def test_mistakes_are_sampled_from_every_class(monkeypatch, tmp_path, mnist, tiny_models):
    save_misclassified = Mock(side_effect=lambda path, *_: path.touch())
    monkeypatch.setattr("mnist_cnn.figures.save_misclassified", save_misclassified)
    images, labels = mnist.train.images[:1000], np.arange(1000) // 200
    data = save_npz(
        tmp_path / "a.npz", x_train=images, y_train=labels, x_test=images, y_test=labels
    )
    train_cnn.train(data=data, steps=1, out=tmp_path / "run")
    assert len(set(save_misclassified.call_args[0][2][:60])) >= 4
