"""A run that is interrupted anywhere finishes with the weights of an uninterrupted one."""

import errno
import shutil
import signal
from pathlib import Path
from unittest.mock import Mock

import numpy as np
import pytest
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st

import dcgan
import dcgan.__main__
import mnist_cnn
import train_cnn
import train_dcgan
from harness.errors import UserError
from harness.runs import checkpoints
from harness.runs.directory import State, read_run
from harness.training import loop
from tests import models
from tests.graphs import read_weights, stop_after_step
from tests.support import save_npz

pytestmark = pytest.mark.usefixtures("tiny_models")
SCRIPTS = pytest.mark.parametrize("script", [train_cnn, train_dcgan], ids=["cnn", "dcgan"])
SHARED_FLAGS = {
    "recipe": ["tuned", "original", "fine-tune"],
    "optimizer": ["adam", "sgd", "rmsprop"],
    "momentum": [0, 0.5],
    "weight_decay": [0.1],
    "horizontal_flip": [True],
    "repeat_rare_classes": [True, False],
    "pictures": ["plain"],
    "image_size": [8, 28],
    "channels": [1, 3],
    "plain_ops": [True],
    "seed": [1],
}
CNN_FLAGS = {
    "validation_fraction": [0, 0.2],
    "keep_prob": [0.5],
    "outlier_ratio": [0.5],
    "center_inputs": [True],
}
DCGAN_FLAGS = {
    "unconditional": [True],
    "loss": ["hinge", "wasserstein"],
    "gradient_penalty": [0, 1],
    "wrong_labels": [0, 1],
    "generator_updates": [2],
    "ema_fraction": [0],
}


def train_with_snapshots(script, run, **options):
    """Trains, and returns a copy of `run` from before each write: what `kill -9` would leave."""
    snapshots = {}

    def wrap_write(function):
        def take_snapshot(*arguments, **keywords):
            files = frozenset((f, f.stat().st_size) for f in run.rglob("[!.]*") if f.is_file())
            if files and files not in snapshots:
                snapshots[files] = shutil.copytree(run, run.with_name(f"killed-{len(snapshots)}"))
            return function(*arguments, **keywords)

        return take_snapshot

    with pytest.MonkeyPatch.context() as patches:
        patches.setattr(loop, "CHECKPOINT_INTERVAL_SECONDS", 0)
        for name in ("replace", "unlink"):  # each write renames a temporary file, or follows one
            patches.setattr(Path, name, wrap_write(getattr(Path, name)))
        script.train(out=run, **options)
    return list(snapshots.values())


@SCRIPTS
def test_run_killed_at_any_write_finishes_with_the_same_weights(tmp_path, mnist, script):
    images = mnist.train.images[:40]
    data = save_npz(tmp_path / "a.npz", images=images, labels=[0, 1] * 20)
    options = {"data": data, "steps": 2, "batch_size": 4, "plain_ops": True}
    options.update({"discriminator_updates": 1} if script is train_dcgan else {})
    snapshots = train_with_snapshots(script, tmp_path / "run", **options)
    assert {read_run(path).state for path in snapshots} >= set(State) - {State.FINISHED}
    for path in snapshots:
        assert script.train(out=path, **options).run.finished
        np.testing.assert_equal(read_weights(path), read_weights(tmp_path / "run"))
        assert (path / "metrics.csv").read_text() == (tmp_path / "run/metrics.csv").read_text()
        assert (path / "source/ops.py").exists() and not list(path.glob("source/after*"))


def test_fine_tuning_killed_before_its_config_starts_again(tmp_path, mnist, small_set):
    train_cnn.train(data=small_set, steps=1, out=tmp_path / "source")
    data = save_npz(tmp_path / "a.npz", images=mnist.train.images[:20], labels=[1, 7] * 10)
    options = {"init_from": tmp_path / "source", "data": data, "steps": 1}
    snapshots = train_with_snapshots(train_cnn, tmp_path / "run", **options)
    assert not (snapshots[0] / "config.json").exists()
    for path in snapshots[:2]:
        train_cnn.train(out=path, **options)
        np.testing.assert_equal(read_weights(path), read_weights(tmp_path / "run"))


@SCRIPTS
@pytest.mark.parametrize(
    "error", [KeyboardInterrupt(), OSError(errno.ENOSPC, "No space")], ids=repr
)
def test_failed_report_is_written_again_whatever_the_model_is_now(
    monkeypatch, tmp_path, small_set, script, error
):
    with monkeypatch.context() as patches, pytest.raises(type(error)):
        patches.setattr("harness.runs.plots.save_curves", Mock(side_effect=error))
        script.train(data=small_set, steps=2, out=tmp_path)
    expected = read_weights(tmp_path)
    models.patch_models(monkeypatch, deepnn={"width": 9}, generator={"name": "g_other"})
    assert script.train(out=tmp_path).run.finished
    np.testing.assert_equal(read_weights(tmp_path), expected)


@pytest.mark.parametrize(("script", "flags"), [(train_cnn, CNN_FLAGS), (train_dcgan, DCGAN_FLAGS)])
@settings(
    max_examples=12,
    phases=[Phase.generate],
    suppress_health_check=[HealthCheck.function_scoped_fixture],
)
@given(data=st.data())
def test_flags_train_and_resume_or_give_one_line(tmp_path_factory, small_set, script, flags, data):
    flags = {**SHARED_FLAGS, **flags}
    names = data.draw(st.lists(st.sampled_from(list(flags)), min_size=3, max_size=5, unique=True))
    options = {name: data.draw(st.sampled_from(flags[name])) for name in names}
    out = tmp_path_factory.mktemp("flags") / "run"
    options.update(data=small_set, steps=2, batch_size=4, out=out)
    with pytest.MonkeyPatch.context() as patches:
        stop_after_step(patches, 1)
        with pytest.raises((KeyboardInterrupt, UserError)) as stop:
            script.train(**options)
    if stop.type is UserError:
        assert "--" in str(stop.value) and "\n" not in str(stop.value) and not out.exists()
    else:
        assert script.train(**options).run.finished


def test_stopped_sample_command_leaves_nothing_and_the_run_resumes(
    monkeypatch, tmp_path, small_set
):
    def write_and_terminate(directory, *_):
        directory.mkdir()
        signal.getsignal(signal.SIGTERM)(signal.SIGTERM, None)

    with monkeypatch.context() as patches, pytest.raises(KeyboardInterrupt):
        stop_after_step(patches, 1)
        train_dcgan.train(data=small_set, steps=2, out=tmp_path)
    monkeypatch.setattr("harness.data.class_directories.write_images", write_and_terminate)
    with pytest.raises(SystemExit, match="143"):
        dcgan.__main__.main(["sample", f"--run={tmp_path}", f"--out={tmp_path}/generated/"])
    assert not list(tmp_path.glob(".partial*"))
    (tmp_path / ".partial-1").mkdir()  # as after kill -9
    assert train_dcgan.train(out=tmp_path).run.finished


def test_load_follows_a_checkpoint_that_is_replaced_meanwhile(monkeypatch, tmp_path, small_set):
    def replace_and_open(self, step):
        if step == 1:
            self.save(checkpoints.TrainingState(2), read_weights(tmp_path))
        return open_reader(self, step)

    with monkeypatch.context() as patches, pytest.raises(KeyboardInterrupt):
        stop_after_step(patches, 1)
        train_cnn.train(data=small_set, steps=3, out=tmp_path)
    open_reader = checkpoints.Checkpoints._open_reader
    monkeypatch.setattr(checkpoints.Checkpoints, "_open_reader", replace_and_open)
    assert mnist_cnn.load(tmp_path).step == 2
