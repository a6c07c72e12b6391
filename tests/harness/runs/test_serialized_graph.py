"""Runs outlive edits to the model files."""

import numpy as np
import pytest

import mnist_cnn
import train_cnn
import train_dcgan
from dcgan.recipes import Recipe
from harness.errors import UserError
from harness.runs.serialized_graph import SerializedGraph, serialize_graph
from harness.tensorflow import tf
from harness.training.model_checks import is_equivalent
from tests import models
from tests.graphs import stop_after_step
from tests.support import capture_error

pytestmark = pytest.mark.usefixtures("no_plots")


def test_runs_keep_their_own_models(monkeypatch, tmp_path, small_set, classifier, mnist):
    models.patch_models(monkeypatch, deepnn={"after": tf.tanh})
    images = mnist.test.images[:20]
    before = train_cnn.train(data=small_set, steps=5, out=tmp_path).predict(images)
    unedited = mnist_cnn.load(classifier.run.path)
    monkeypatch.undo()

    edited = mnist_cnn.load(tmp_path)
    np.testing.assert_array_equal(edited.predict(images), before)
    np.testing.assert_array_equal(unedited.predict(images), classifier.predict(images))
    assert edited.layers(images)["hidden"].min() < 0  # tanh
    with pytest.raises(UserError, match="outputs differ"):
        train_cnn.train(out=tmp_path)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"after": tf.nn.elu}, "outputs differ"),
        ({"width": 9}, "hidden/Variable has shape [784, 32] in the checkpoint"),
    ],
)
def test_resume_rejects_an_edited_model(
    capsys, monkeypatch, tmp_path, small_set, tiny_models, change, cause
):
    with monkeypatch.context() as patches, pytest.raises(KeyboardInterrupt):
        stop_after_step(patches, 1)
        train_cnn.train(data=small_set, steps=2, out=tmp_path)
    before = {file: file.stat().st_mtime_ns for file in tmp_path.rglob("*")}
    models.patch_models(monkeypatch, deepnn=change)
    assert cause in capture_error(capsys, train_cnn.main, "--out", tmp_path)
    assert {file: file.stat().st_mtime_ns for file in tmp_path.rglob("*")} == before


def test_discriminator_edit_is_detected(monkeypatch, tiny_models):
    def serialize_gan():
        recipe = Recipe(discriminator_norm="batch")
        return serialize_graph(lambda: train_dcgan.NETWORK.build_signature(recipe, 10, (28, 28, 1)))

    stored = serialize_gan()
    assert is_equivalent(stored, serialize_gan())
    models.patch_models(monkeypatch, discriminator={"leak": 0.5})
    assert not is_equivalent(stored, serialize_gan())


def test_resume_adds_no_graph_attribute(monkeypatch, tmp_path, small_set, tiny_models):
    with monkeypatch.context() as patches, pytest.raises(KeyboardInterrupt):
        stop_after_step(patches, 1)
        train_cnn.train(data=small_set, steps=2, out=tmp_path / "run")
    file = tmp_path / "run/network/plain.pb"
    clean = tf.GraphDef.FromString(file.read_bytes())

    # As one release left it, after resuming under TensorFlow 2.
    graph = tf.GraphDef.FromString(file.read_bytes())
    for node in graph.node:
        if node.op == "MatMul":
            node.attr["grad_a"].b = False
    file.write_bytes(graph.SerializeToString())
    assert SerializedGraph.read(file.parent).unoptimized.node == clean.node

    train_cnn.train(out=tmp_path / "run").export(tmp_path / "model")
    assert tf.GraphDef.FromString(file.read_bytes()).node == clean.node
    assert b"grad_a" not in (tmp_path / "model/saved_model.pb").read_bytes()
