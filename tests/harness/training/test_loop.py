"""Stopping and resuming, with real processes."""

import os
import resource
import shlex
import signal
import subprocess
import sys
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import train_cnn
import train_dcgan
from dcgan.quality import MIN_RUN_STEPS
from harness.filesystem import flush_to_disk
from harness.runs import checkpoints
from harness.tensorflow import tf
from harness.training import loop
from tests import models
from tests.graphs import read_weights
from tests.support import capture_error, capture_output, change_directory

pytestmark = pytest.mark.usefixtures("no_plots")


def read_logged_step(run):
    rows = (run / "metrics.csv").read_text().splitlines() if (run / "metrics.csv").exists() else []
    return int(rows[-1].split(",")[0]) if rows[1:] else 0


def interrupt_command(command, run, after_step, signal_number, while_running=lambda: None):
    """Starts a command, and signals it once it has logged a later step."""
    process = subprocess.Popen(command, stderr=subprocess.PIPE, text=True)
    try:
        deadline = time.monotonic() + 120
        while read_logged_step(run) <= after_step:
            assert process.poll() is None, process.stderr.read()
            assert time.monotonic() < deadline
            time.sleep(0.01)
        process.send_signal(signal.SIGSTOP)  # so that a slow test cannot miss its moment
        while_running()
        process.send_signal(signal_number)
        process.send_signal(signal.SIGCONT)
        return process.communicate(timeout=120)[1], process.returncode
    finally:
        process.kill()


@pytest.mark.parametrize("script", [train_cnn, train_dcgan], ids=["cnn", "dcgan"])
def test_resumed_run_matches_uninterrupted_run(capsys, tmp_path, small_set, script):
    flags = [
        "--data",
        str(small_set),
        "--steps",
        str(MIN_RUN_STEPS),
        "--batch-size",
        "8",
        "--seed",
        "3",
    ]
    uninterrupted, run, moved_run = (
        tmp_path / "uninterrupted",
        tmp_path / "my run",
        tmp_path / "moved[1]",
    )
    capture_output(capsys, script.main, *flags, "--out", uninterrupted)

    def is_in_use():
        assert "in use by another process" in capture_error(
            capsys, script.main, *flags, "--out", run
        )

    command = [sys.executable, script.__file__, *flags, "--out", str(run)]
    printed, status = interrupt_command(command, run, 0, signal.SIGINT, is_in_use)
    assert status == 130
    assert shlex.split(printed.splitlines()[-1])[1:] == [script.__file__, "--out", str(run)]
    printed, status = interrupt_command(command, run, read_logged_step(run), signal.SIGKILL)
    assert status == -9 and "Resuming after step" in printed

    run.rename(moved_run)
    script.main(["--out", str(moved_run)])  # the run holds its settings
    assert "Resuming after step" in capsys.readouterr().err
    moved_run.rename(run)
    assert (run / "metrics.csv").read_text() == (uninterrupted / "metrics.csv").read_text()
    np.testing.assert_equal(read_weights(run), read_weights(uninterrupted))


@pytest.fixture
def inject_fault(monkeypatch, tmp_path, small_set, tiny_models):
    """Returns flags for a run that saves after each step, and calls `fault` in its third."""

    def install_fault(fault):
        log_metrics = loop.TrainingLoop.log_metrics

        def log_with_fault(self, metrics):
            if self.step == 3:
                fault(metrics)
            log_metrics(self, metrics)

        monkeypatch.setattr(loop, "CHECKPOINT_INTERVAL_SECONDS", 0)
        monkeypatch.setattr(loop, "MAX_SAVING_FRACTION", np.inf)
        monkeypatch.setattr(loop, "RETRY_DELAY_SECONDS", 0)
        monkeypatch.setattr(loop.TrainingLoop, "log_metrics", log_with_fault)
        return ["--data", small_set, "--steps", 4, "--out", tmp_path]

    return install_fault


def assert_only_step_two_is_saved(run):
    names = {file.name.split(".")[0] for file in (run / "checkpoints").iterdir()}
    assert names == {"checkpoint", "step-2"}
    assert all(np.isfinite(value).all() for value in read_weights(run).values())
    assert not (run / "results.json").exists()


def test_full_disk_keeps_the_previous_checkpoint(capsys, tmp_path, monkeypatch, inject_fault):
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    flags = inject_fault(lambda *_: resource.setrlimit(resource.RLIMIT_FSIZE, (10**5, limits[1])))
    try:
        assert "(File too large); check" in capture_error(capsys, train_cnn.main, *flags)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert_only_step_two_is_saved(tmp_path)
    monkeypatch.undo()
    models.patch_models(monkeypatch)
    assert "after 4 steps" in capture_output(capsys, train_cnn.main, *flags)


def test_checkpoint_without_pointer_is_used(capsys, tmp_path, monkeypatch, inject_fault):
    flags = inject_fault(lambda metrics: metrics.update(loss=np.inf))
    assert "loss is not finite at step 3" in capture_error(capsys, train_cnn.main, *flags)
    (tmp_path / "checkpoints/checkpoint").unlink()
    monkeypatch.undo()
    models.patch_models(monkeypatch)
    train_cnn.main([str(flag) for flag in flags])
    assert "Resuming after step 2" in capsys.readouterr().err


def test_non_finite_weights_are_not_saved(capsys, tmp_path, inject_fault):
    def corrupt_weights(_):
        tf.trainable_variables()[-1].load([np.nan] * 10)

    assert "weights are not finite" in capture_error(
        capsys, train_cnn.main, *inject_fault(corrupt_weights)
    )
    assert_only_step_two_is_saved(tmp_path)


@pytest.mark.parametrize("signal_number", [signal.SIGTERM, signal.SIGHUP])
def test_stop_signal_saves_and_prints_resume_command(capsys, tmp_path, inject_fault, signal_number):
    flags = inject_fault(lambda *_: signal.getsignal(signal_number)(signal_number, None))[:-2]
    with change_directory(tmp_path), pytest.raises(SystemExit, match=str(128 + signal_number)):
        capture_output(capsys, train_cnn.main, *flags)
    assert capsys.readouterr().err.endswith("step 3\nTo resume:\ntrain-cnn --out runs/cnn-1\n")


def test_resume_command_names_a_copy_of_the_script(capsys, monkeypatch, inject_fault):
    network = replace(train_cnn.NETWORK, source={"train_mine.py": b""})
    monkeypatch.setattr(train_cnn, "NETWORK", network)
    monkeypatch.setattr(sys, "argv", ["train_mine.py"])
    flags = inject_fault(lambda *_: signal.getsignal(signal.SIGTERM)(signal.SIGTERM, None))
    with pytest.raises(SystemExit):
        capture_output(capsys, train_cnn.main, *flags)
    assert " train_mine.py --out " in capsys.readouterr().err


def test_non_finite_loss_stops_the_run(capsys, tmp_path, small_set, tiny_models):
    flags = ["--data", small_set, "--learning-rate", 1e30, "--steps", 5, "--out", tmp_path]
    # TensorFlow 2's ReLU turns NaN into 0, so there only the weights show the divergence.
    message = capture_error(capsys, train_cnn.main, *flags)
    assert "not finite" in message and "--learning-rate 1e+30" in message
    assert train_cnn.train(data=small_set, steps=1, out=tmp_path).run.finished  # it is reusable


def test_training_tolerates_locked_files(capsys, tmp_path, monkeypatch, small_set, tiny_models):
    def wrap_with_lock(method):
        def raise_if_locked(*paths, **settings):
            if {Path(str(path)).name for path in paths} & {"metrics.csv", "samples.png"}:
                raise PermissionError(13, "The file is being used by another process")
            return method(*paths, **settings)

        return raise_if_locked

    for name in ("open", "replace"):
        monkeypatch.setattr(Path, name, wrap_with_lock(getattr(Path, name)))
    flags = ["--data", small_set, "--steps", 2, "--batch-size", 2, "--out", tmp_path]
    train_dcgan.main([str(flag) for flag in flags])
    assert capsys.readouterr().err.count("is open in another program") == 2
    assert (tmp_path / "results.json").exists()


def test_failed_periodic_save_is_a_warning(capsys, monkeypatch, inject_fault):
    def lock_once(_):
        def raise_locked(file):
            monkeypatch.setattr(checkpoints, "flush_to_disk", flush_to_disk)
            raise PermissionError(13, "The file is being used by another process")

        monkeypatch.setattr(checkpoints, "flush_to_disk", raise_locked)

    train_cnn.main([str(flag) for flag in inject_fault(lock_once)])
    printed = capsys.readouterr()
    assert "Step 3 was not saved" in printed.err and "after 4 steps" in printed.out


def test_old_checkpoint_is_truncated_before_deletion(monkeypatch, tmp_path):
    (tmp_path / "checkpoints").mkdir()
    for name in ("step-1.index", "step-1.data", "step-2.index"):
        (tmp_path / "checkpoints" / name).write_text("weights")
    (tmp_path / "trash").mkdir()
    os.link(tmp_path / "checkpoints/step-1.index", tmp_path / "backup")
    monkeypatch.setattr(Path, "unlink", lambda file: file.rename(tmp_path / "trash" / file.name))
    checkpoints.Checkpoints(tmp_path).remove_stale_files()
    assert (tmp_path / "trash/step-1.data").read_text() == ""
    assert (tmp_path / "backup").read_text() == "weights"


def test_final_checkpoint_has_only_model_variables(generator):
    names = set(read_weights(generator.run.path))
    assert {"d_bn2/moving_mean", "g_bn1/gamma"} <= names
    assert not [name for name in names if "Adam" in name or "average" in name]
    assert sum(file.stat().st_size for file in generator.run.path.rglob("*")) < 60e6
