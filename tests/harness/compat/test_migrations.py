"""Run directories that earlier releases wrote still open and resume."""

import json
import shutil
from contextlib import nullcontext

import numpy as np
import pytest

import dcgan
import mnist_cnn
import train_cnn
import train_dcgan
from harness.errors import UserError
from harness.runs.directory import read_run
from tests import degradation, models
from tests.graphs import read_weights, run_saved_model, stop_after_step
from tests.harness.compat import legacy_runs
from tests.support import capture_error, save_image

pytestmark = pytest.mark.usefixtures("no_plots")
RUNS = sorted(path.name for path in legacy_runs.FORMATS.glob("*-*"))


def read_expected(run, key):
    return json.loads((run / "expected.json").read_text())[key]


@pytest.mark.parametrize("name", RUNS)
def test_finished_legacy_run_ignores_current_model_files(tmp_path, mnist, tiny_models, name):
    run = legacy_runs.rebuild_run(name, tmp_path, finished=True)
    config = (run / "config.json").read_text()
    if "cnn" in name:
        classifier = mnist_cnn.load(run)
        classifier.export(tmp_path / "model")
        exported = run_saved_model(tmp_path / "model", images=mnist.train.images[:1])
        for probabilities in (classifier.predict(mnist.train.images[0]), exported["probabilities"]):
            np.testing.assert_allclose(probabilities[0], read_expected(run, "answers"), atol=1e-4)
        assert classifier.evaluate()["count"] == 3
    else:
        generator = dcgan.load(run)
        labels = generator.class_names[:2] or None
        with (
            nullcontext() if name[0] >= "3" else pytest.raises(UserError, match="no discriminator")
        ):
            assert generator.discriminate(mnist.train.images[:2], labels).shape == (2,)
        rows = generator.sample()[0].mean(axis=1)
        np.testing.assert_allclose(rows, read_expected(run, "answers"), atol=0.2)
    assert (run / "config.json").read_text() == config


@pytest.mark.parametrize("name", RUNS)
def test_stopped_legacy_run_resumes(tmp_path, name):
    run = legacy_runs.rebuild_run(name, tmp_path, finished=False)
    config = (train_cnn if "cnn" in name else train_dcgan).train(out=run).run.config
    assert json.loads((run / "config.json").read_text())["format"] == (
        5 if "trained" in name else 6
    )
    assert read_run(run).finished
    assert config.settings["steps"] == 3
    if "dcgan-tuned" in name and name[0] < "4":  # its recipe has been removed
        assert (config.replaced_recipe["until"], config.settings["discriminator_updates"]) == (
            "step-2",
            2,
        )
    else:
        assert config.replaced_recipe is None
    if "original" in name or name[0] >= "4":  # and it ends as it would have
        saved = read_weights(run)
        for variable, values in read_expected(run, "ending").items():
            if "moving" in variable and "trained" not in name:  # it is recalibrated differently
                continue
            np.testing.assert_allclose(saved[variable].ravel()[: len(values)], values, atol=2e-6)


def test_stopped_run_without_graph_resumes_only_with_its_edit(
    capsys, monkeypatch, tmp_path, small_set, tiny_models
):
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        models.patch_models(patch, deepnn={"width": 48})
        stop_after_step(patch, 2)
        train_cnn.train(data=small_set, steps=3, out=tmp_path)
    shutil.rmtree(tmp_path / "network")
    config = json.loads((tmp_path / "config.json").read_text())
    legacy_settings = {"recipe": "tuned", "seed": 0, "steps": 3, "batch_size": 8}
    pictures = {"kind": "strokes", "stroke_box": 20}
    (tmp_path / "config.json").write_text(
        json.dumps({**config, "format": 2, "settings": legacy_settings, "pictures": pictures})
    )

    assert "undo the edit" in capture_error(capsys, train_cnn.main, "--out", tmp_path)
    models.patch_models(monkeypatch, deepnn={"width": 48})
    assert train_cnn.train(out=tmp_path).features(np.zeros([1, 28, 28], np.uint8)).shape == (1, 48)


def test_legacy_sheet_run_opens_if_a_sheet_now_splits_differently(
    capsys, tmp_path, mnist, tiny_models
):
    for digit in range(2):
        page, _ = degradation.compose_page([mnist.train.images[mnist.train.labels == digit][:8]])
        save_image(tmp_path / f"data/{digit}/sheet.png", np.uint8(255 - 255 * page))
    run = tmp_path / "run"
    train_cnn.train(data=tmp_path / "data", split_characters=True, steps=1, out=run)
    config = json.loads((run / "config.json").read_text())
    config["preprocessing"]["legacy_loading"] = True  # as in every upgraded run
    config["data"]["fingerprint"] = "that of other counts"
    (run / "config.json").write_text(json.dumps(config))
    assert mnist_cnn.load(run).evaluate()["count"] == 2
    assert "test images may differ" in capsys.readouterr().err
