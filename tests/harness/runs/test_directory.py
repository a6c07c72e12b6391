import errno
import json
import os
import re
import shutil
from unittest.mock import Mock

import numpy as np
import pytest

import mnist_cnn
import train_cnn
from harness.data.dataset import load_dataset
from harness.errors import UserError
from harness.runs.datasets import load_run_dataset
from harness.runs.directory import resolve_run
from harness.training.output_directory import create_run_directory, lock_directory
from tests.support import capture_error, capture_output, change_directory, save_image, save_npz


@pytest.fixture
def run(tmp_path, classifier):
    return shutil.copytree(classifier.run.path, tmp_path / "runs/cnn-1")


def update_config(run, **changes):
    config = json.loads((run / "config.json").read_text())
    (run / "config.json").write_text(json.dumps({**config, **changes}))


def test_finished_run_reprints_results_and_rejects_other_settings(capsys, run, small_set):
    steps = resolve_run(run, "cnn").steps
    before = {file: file.stat().st_mtime_ns for file in run.rglob("*")}
    assert f"after {steps:,} steps" in capture_output(capsys, train_cnn.main, "--out", run)
    assert f"steps {steps}, not 7" in capture_error(
        capsys, train_cnn.main, "--steps", 7, "--out", run
    )
    assert "was not trained on" in capture_error(
        capsys, train_cnn.main, "--data", small_set, "--out", run
    )
    assert {file: file.stat().st_mtime_ns for file in run.rglob("*")} == before


def test_non_run_directory_is_rejected(capsys, tmp_path, small_set):
    (tmp_path / "thesis.txt").touch()
    assert "not empty and has no config.json" in capture_error(
        capsys, train_cnn.main, "--data", small_set, "--out", tmp_path
    )
    assert [file.name for file in tmp_path.iterdir()] == ["thesis.txt"]


def test_default_run_is_the_newest_finished(tmp_path, run):
    with change_directory(tmp_path):
        assert create_run_directory("cnn").name == "cnn-2"
        shutil.copy(run / "config.json", "runs/cnn-2")
        shutil.copytree(run, "runs/older")
        os.utime("runs/older/results.json", (0, 0))
        assert resolve_run(None, "cnn").path.name == "cnn-1"
        with pytest.raises(UserError, match="unfinished.*--out runs/cnn-2"):
            resolve_run("runs/cnn-2", "cnn")
        with pytest.raises(UserError, match="no dcgan run.*`train-dcgan`"):
            resolve_run(None, "dcgan")


def test_newer_format_is_rejected(run):
    update_config(run, format=7)
    with pytest.raises(UserError, match="format 7, and this release reads up to 6"):
        mnist_cnn.load(run)


@pytest.mark.parametrize(
    "name", ["checkpoints/*.data*", "checkpoints/*.index", "config.json", "network/fast.pb"]
)
@pytest.mark.parametrize("cut_short", [False, True], ids=["zeroed", "cut short"])
def test_corrupt_file_is_reported(run, name, cut_short):
    (file,) = run.glob(name)
    content = bytearray(file.read_bytes())
    content[10:] = bytes(0 if cut_short else len(content) - 10)
    file.write_bytes(content)
    with pytest.raises(UserError, match="is corrupt"):
        mnist_cnn.load(run)


def test_missing_or_changed_data_is_rejected(tmp_path, run, mnist):
    update_config(
        run,
        data={
            "path": str(tmp_path / "a.npz"),
            "fingerprint": "old",
            "test_fingerprint": "old",
            "from_mnist": False,
        },
    )
    with pytest.raises(UserError, match="no longer exists; .*--data"):
        load_run_dataset(resolve_run(run, "cnn"))
    save_npz(tmp_path / "a.npz", images=mnist.train.images[:4], labels=np.arange(4) % 2)
    with pytest.raises(UserError, match="has changed.*--data"):
        load_run_dataset(resolve_run(run, "cnn"))


@pytest.mark.parametrize("accuracy", [0.1, 0.4])
def test_failed_classifier_is_skipped(capsys, tmp_path, run, accuracy):
    failed = shutil.copytree(run, run.with_name("cnn-2"))
    (failed / "results.json").write_text(json.dumps({"steps": 1, "test_accuracy": accuracy}))
    with change_directory(tmp_path):
        assert mnist_cnn.load().run.path.name == "cnn-1"
        assert re.search(r"Using runs/cnn-1 .\d+ steps, 9\d\.\d\d%", capsys.readouterr().err)
        shutil.rmtree(run)
        assert resolve_run(None, "cnn").path.name == "cnn-2"


def test_added_test_file_keeps_the_dataset_identity(tmp_path, mnist, tiny_models):
    def save_split(name, part):
        return save_npz(tmp_path / name, images=part.images[:50], labels=part.labels[:50] % 2)

    classifier = train_cnn.train(
        data=save_split("train.npz", mnist.train), steps=1, out=tmp_path / "run"
    )
    save_split("test.npz", mnist.test)
    assert classifier.evaluate()["count"] == classifier.run.read_results()["test_count"] < 10


def test_fingerprint_is_independent_of_preprocessing(monkeypatch, tmp_path, mnist):
    for index, image in enumerate(mnist.train.images[:4]):
        save_image(tmp_path / f"{index % 2}/{index}.png", 255 - image)
    before = load_dataset(tmp_path).compute_fingerprint()
    monkeypatch.setattr(
        "harness.data.loading.extract_examples", lambda gray, _: ([gray], [], False)
    )
    assert load_dataset(tmp_path).compute_fingerprint() == before
    save_image(tmp_path / "0/0.png", mnist.train.images[9])
    assert load_dataset(tmp_path).compute_fingerprint() != before


@pytest.mark.parametrize("content", ["", "null", "{}"])
def test_run_with_corrupt_results_is_skipped(capsys, tmp_path, run, content):
    older = shutil.copytree(run, run.with_name("older"))
    (older / "results.json").write_text(content)
    os.utime(older / "results.json", (0, 0))
    with change_directory(tmp_path):
        assert resolve_run(None, "cnn").path.name == "cnn-1"
    assert "older/results.json is corrupt" in capsys.readouterr().err


@pytest.mark.parametrize("code", [errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP])
def test_file_system_without_locks_gets_a_warning(capsys, monkeypatch, tmp_path, code):
    monkeypatch.setattr("fcntl.flock", Mock(side_effect=OSError(code, "no locks")))
    with lock_directory(tmp_path, None):
        assert "without locks" in capsys.readouterr().err
