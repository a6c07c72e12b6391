import json
from dataclasses import replace
from functools import partial

import numpy as np
import pytest

import train_cnn
import train_dcgan
from harness import fast_ops
from harness.errors import UserError
from harness.logs import is_quiet
from harness.tensorflow import tf
from harness.training import loop
from harness.training.initial_weights import initialize_variables
from harness.training.options import validate_options
from harness.training.settings import override_recipe
from tests.graphs import read_weights, stop_after_step
from tests.support import capture_error


@pytest.fixture
def stopped(monkeypatch, tmp_path, small_set, tiny_models):
    with monkeypatch.context() as patches, pytest.raises(KeyboardInterrupt):
        stop_after_step(patches, 1)
        train_cnn.train(data=small_set, steps=3, out=tmp_path / "run")
    return tmp_path / "run"


def test_resume_keeps_the_stored_recipe(monkeypatch, tmp_path, small_set, stopped):
    uninterrupted = train_cnn.train(data=small_set, steps=3, out=tmp_path / "uninterrupted")
    retuned = replace(train_cnn.RECIPES["tuned"], learning_rate=1, batch_size=9)
    monkeypatch.setitem(train_cnn.RECIPES, "tuned", retuned)
    train_cnn.train(data=small_set, steps=3, out=stopped)
    np.testing.assert_equal(read_weights(stopped), read_weights(uninterrupted.run.path))


def test_resume_rejects_a_stored_setting_that_the_recipe_lacks(stopped):
    config = json.loads((stopped / "config.json").read_text())
    config["settings"]["dropout_keep"] = config["settings"].pop("keep_prob")
    (stopped / "config.json").write_text(json.dumps(config))
    with pytest.raises(UserError, match="the setting dropout_keep"):
        train_cnn.train(out=stopped)


def test_resume_rejects_a_variable_that_the_checkpoint_lacks(monkeypatch, stopped):
    monkeypatch.setattr(tf.train, "AdamOptimizer", partial(tf.train.AdamOptimizer, name="Renamed"))
    with pytest.raises(UserError, match="hidden/Variable/Renamed is in the model but not in"):
        train_cnn.train(out=stopped)


def test_resume_lists_every_differing_setting(stopped):
    with pytest.raises(UserError, match="--learning-rate 0.004, not 0.1 and --seed 0, not 1;"):
        train_cnn.train(out=stopped, lr=0.1, seed=1)


def test_quiet_prints_only_the_results(capsys, tmp_path, small_set, tiny_models):
    train_cnn.main(["--data", str(small_set), "--steps", "30", "--out", str(tmp_path), "--quiet"])
    printed = capsys.readouterr()
    assert (printed.err, printed.out[:13]) == ("", "Test accuracy")
    assert not is_quiet()


def test_unknown_option_suggests_the_closest(capsys):
    assert "closest: --warmup-fraction" in capture_error(capsys, train_cnn.main, "--warm-up", 1)
    with pytest.raises(UserError, match="closest: learning_rate"):
        train_cnn.train(learningrate=1)


@pytest.mark.parametrize("script", [train_cnn, train_dcgan])
@pytest.mark.parametrize("plain_ops", [True, False])
def test_plain_ops_disables_the_rewrites(monkeypatch, tmp_path, small_set, script, plain_ops):
    def report_rewrites(session, *_):
        raise LookupError(any("/fast/" in op.name for op in session.graph.get_operations()))

    monkeypatch.setattr(loop, "initialize_variables", report_rewrites)
    with pytest.raises(LookupError, match=str(not plain_ops)):
        script.train(data=small_set, out=tmp_path, plain_ops=plain_ops)


def test_finished_run_is_not_retrained(capsys, workspace):
    train_cnn.train(out=workspace / "runs/cnn-1")
    assert "is already finished" in capsys.readouterr().err


def test_edited_recipe_is_rejected(monkeypatch, classifier):
    edited = replace(train_cnn.RECIPES["tuned"], keep_prob=0.5, batch_size=7, epochs=1)
    monkeypatch.setitem(train_cnn.RECIPES, "tuned", edited)  # flags overrode the last two
    with pytest.raises(UserError, match="keep-prob 0.9, not 0.5"):
        train_cnn.train(recipe="tuned", out=classifier.run.path)


@pytest.mark.parametrize(
    ("script", "options", "message"),
    [
        (train_cnn, {"optimizer": "sgd", "adam_beta1": 0.5}, "no effect with --optimizer sgd"),
        (train_cnn, {"affine_strength": 0, "affine_decay_fraction": 1}, "--affine-strength 0"),
        (train_cnn, {"logit_adjustment": 1}, "unless a class is oversampled"),
        (train_cnn, {"momentum": 0.5}, "no effect with --optimizer adam"),
        (train_cnn, {"validation_fraction": 0.001}, "too few images"),
        (train_dcgan, {"unconditional": True, "repeat_rare_classes": True}, "with --unconditional"),
        (train_dcgan, {"unconditional": True, "wrong_labels": 1}, "needs a conditional model"),
    ],
)
def test_override_without_effect_is_rejected(
    tmp_path, small_set, tiny_models, script, options, message
):
    with pytest.raises(UserError, match=message):
        script.train(data=small_set, out=tmp_path / "run", **options)
    assert not (tmp_path / "run").exists()


def test_initialization_override_is_rejected_if_every_weight_is_pretrained(tmp_path, stopped):
    with pytest.raises(UserError, match="--init-stddev has no effect when --init-from"):
        train_cnn.train(init_from=stopped, init_stddev=1, out=tmp_path / "other")


def test_explicit_value_overrides_auto(mnist):
    options = validate_options({"max_translation": 5, "wrong_labels": "auto"}, train_dcgan.NETWORK)
    recipe = override_recipe("tuned", options, train_dcgan.RECIPES).resolve(mnist, from_mnist=True)
    assert (recipe.max_translation, recipe.wrong_labels) == (5, 1)
    options = {"outlier_ratio": 1, "affine_strength": 5}
    recipe = override_recipe("tuned", options, train_cnn.RECIPES).resolve(mnist, from_mnist=False)
    assert options.items() <= recipe.to_json().items()


def test_resume_keeps_plain_ops(monkeypatch, tmp_path, small_set, tiny_models):
    def record_switch(*arguments):
        switches.append(fast_ops.is_enabled())
        return initialize_variables(*arguments)

    switches = []
    monkeypatch.setattr(loop, "initialize_variables", record_switch)
    with monkeypatch.context() as patches, pytest.raises(KeyboardInterrupt):
        stop_after_step(patches, 1)
        train_cnn.train(data=small_set, steps=2, out=tmp_path, plain_ops=True)
    train_cnn.train(out=tmp_path)
    assert switches == [False, False]


def test_device_is_logged_and_stored(capsys, monkeypatch, tmp_path, small_set, tiny_models):
    monkeypatch.setattr(fast_ops, "get_device_name", lambda: "Tesla T4")
    train_cnn.train(data=small_set, steps=1, out=tmp_path)
    assert " on Tesla T4, " in capsys.readouterr().err
    assert json.loads((tmp_path / "config.json").read_text())["runtime"]["device"] == "Tesla T4"
