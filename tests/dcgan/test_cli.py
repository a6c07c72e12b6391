import json
import shutil

import numpy as np
import pytest
from PIL import Image

from dcgan import evaluation
from dcgan.__main__ import main
from harness.data.dataset import load_labeled_splits
from harness.preprocessing.config import PreprocessingConfig
from tests.degradation import compose_page
from tests.graphs import run_saved_model
from tests.support import (
    capture_error,
    capture_output,
    change_directory,
    read_grayscale_png,
    sample_normal,
    save_image,
    save_npz,
)

pytestmark = pytest.mark.usefixtures("in_workspace")


def test_sample_grid_has_one_row_per_label(capsys, tmp_path, generator):
    capture_output(
        capsys, main, "sample", "--labels", "3,7", "--count", 5, "--out", tmp_path / "grid.png"
    )
    a, b, c, d, e = generator.sample([3, 7], count=5)
    np.testing.assert_array_equal(
        read_grayscale_png(tmp_path / "grid.png"), np.block([[a, c, e], [b, d, 0 * a]])
    )


@pytest.mark.parametrize("name", ["set.npz", "set.v2/"])
def test_sample_npz_and_directory_are_valid_data(capsys, tmp_path, generator, name):
    capture_output(
        capsys, main, "sample", "--labels", "3,7", "--count", 4, "--out", f"{tmp_path}/{name}"
    )
    (part,), _ = load_labeled_splits(tmp_path / name, PreprocessingConfig("plain"))
    assert part.class_names == ["3", "7"]
    np.testing.assert_array_equal(part.images[part.labels == 1], generator.sample([3, 7] * 2)[1::2])


def test_sample_replaces_only_its_own_npz(capsys, tmp_path, small_set):
    for count in (2, 3):
        capture_output(capsys, main, "sample", "--count", count, "--out", tmp_path / "set.npz")
    assert len(np.load(tmp_path / "set.npz")["images"]) == 3
    assert "not an earlier output" in capture_error(capsys, main, "sample", "--out", small_set)


def test_interpolate_writes_a_strip_or_a_gif(capsys, tmp_path):
    for name in ("walk.png", "walk.gif") * 2:
        capture_output(capsys, main, "interpolate", "--labels", "3,7", "--out", tmp_path / name)
    assert read_grayscale_png(tmp_path / "walk.png").shape == (28, 11 * 28)
    assert Image.open(tmp_path / "walk.gif").n_frames > 30


def test_evaluate_prints_generated_and_real_scores(capsys, monkeypatch, tmp_path, mnist):
    monkeypatch.setattr(evaluation, "NEAREST_NEIGHBOR_SAMPLES", 1000)
    data = save_npz(
        tmp_path / "d.npz", images=mnist.test.images[:500], labels=mnist.test.labels[:500]
    )
    scores = json.loads(capture_output(capsys, main, "evaluate", "--json", "--data", data))
    assert 0.4 < scores["label_accuracy"]["generated"] <= 1
    assert scores["label_accuracy"]["real"] > 0.97
    assert scores["recall"]["generated"] < scores["recall"]["real"]
    assert 15 < scores["distance_to_training"]["real"] < 25
    for name in ("frechet_distance", "nearest_neighbour_error"):
        assert 0 < scores[name]["real"] < scores[name]["generated"]


def test_evaluate_without_classifier_suggests_training_one(capsys, tmp_path):
    shutil.copytree("runs/dcgan-1", tmp_path / "runs/dcgan-1")
    with change_directory(tmp_path):
        assert "train one with `train-cnn`" in capture_error(capsys, main, "evaluate")

        path = tmp_path / "runs/dcgan-1/config.json"
        config = json.loads(path.read_text())
        config["preprocessing"]["split_characters"] = True
        path.write_text(json.dumps(config))
        assert "--split-characters`" in capture_error(capsys, main, "evaluate")

        path.with_name("retained.npz").touch()
        assert "--classifier that has the classes 0, 1" in capture_error(capsys, main, "evaluate")


def test_export_matches_generate(capsys, tmp_path, generator):
    capture_output(capsys, main, "export", "--out", tmp_path / "model")
    z, y = sample_normal(3, 100).clip(-1, 1), np.eye(3, 10)
    images = run_saved_model(tmp_path / "model", z=z, y=y)["images"]
    np.testing.assert_allclose(images.astype(int), generator.generate(z, y), atol=1)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("sample --labels 11 --out a.png", "no class '11'"),
        ("sample --count 0 --out a.png", "--count"),
        ("sample --out a.txt", ".png or .npz"),
        ("sample --out runs/dcgan-1/samples.png", "belongs to the run"),
        ("sample --out runs", "is not empty"),
        ("sample --run runs/cnn-1 --out a.png", "is a cnn run"),
        ("interpolate --out runs/dcgan-1/progress.gif", "belongs to the run"),
        ("export --out runs/dcgan-1", "is not empty"),
        ("export --run nowhere --out a", "nowhere does not exist"),
    ],
)
def test_invalid_arguments_give_one_error_and_no_output(capsys, workspace, arguments, cause):
    before = {path: path.stat().st_mtime_ns for path in workspace.rglob("*")}
    assert cause in capture_error(capsys, main, *arguments.split())
    assert {path: path.stat().st_mtime_ns for path in workspace.rglob("*")} == before


@pytest.mark.parametrize("labels", [[], ["--labels", "7,2"]])
def test_project_writes_one_row_per_character(capsys, tmp_path, mnist, labels):
    photo = save_image(
        tmp_path / "a.png", np.uint8(255 - 255 * compose_page([mnist.test.images[:2]])[0])
    )
    printed = capture_output(
        capsys, main, "project", photo, *labels, "--out", tmp_path / "style.png"
    )
    assert printed.endswith("each of 7, 2\n")
    cells = (
        read_grayscale_png(tmp_path / "style.png").reshape(2, 28, 12, 28).swapaxes(1, 2).astype(int)
    )
    np.testing.assert_allclose(cells[0, 1], cells[0, 2 + 7], atol=1)  # the copy is its own class
    assert "2 separate" in capture_error(
        capsys, main, "project", photo, "--labels", "1,2,3", "--out", "b.png"
    )


def test_project_warns_of_low_confidence(capsys, tmp_path):
    cross = np.pad(np.abs(np.subtract(*np.abs(np.indices((60, 60)) - 30))) < 4, 20)
    image = save_image(tmp_path / "x.png", np.uint8(255 * ~cross))
    main(["project", str(image), "--out", str(tmp_path / "style.png")])
    assert "x.png: low confidence" in capsys.readouterr().err
