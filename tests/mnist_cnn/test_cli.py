import csv
import json
import os
import subprocess
import sys

import numpy as np
import pytest
from PIL import Image
from scipy import ndimage

from harness.errors import UserError
from harness.ocr.confidence import Character, OcrResult
from mnist_cnn.__main__ import main
from mnist_cnn.cli import log_warnings
from tests.graphs import run_saved_model
from tests.support import (
    ROOT,
    capture_error,
    capture_output,
    change_directory,
    read_grayscale_png,
    save_image,
    save_npz,
)

pytestmark = pytest.mark.usefixtures("in_workspace")


def read_table(text):
    return [line.split("\t") for line in text.splitlines()]


def test_predict_reads_trees_and_data_files_in_order(capsys, tmp_path, mnist):
    seven, two, one = mnist.test.images[:3]
    save_image(tmp_path / "tree/10.PNG", 255 - two)
    save_image(tmp_path / "tree/9/a.bmp", seven)
    data = save_npz(tmp_path / "data.npz", images=one[None], labels=[np.nan])
    rows = read_table(capture_output(capsys, main, "predict", tmp_path / "tree", data))
    sources = [str(tmp_path / name) for name in ("tree/9/a.bmp", "tree/10.PNG", "data.npz:1")]
    assert [row[:2] for row in rows] == [list(pair) for pair in zip(sources, "721")]
    assert all(0.5 < float(row[2]) <= 1 for row in rows)


def test_predict_gives_blank_image_an_empty_label(capsys, tmp_path):
    blank = save_image(tmp_path / "blank.jpg", np.full((90, 90), 200, np.uint8))
    assert read_table(capture_output(capsys, main, "predict", blank)) == [
        [str(blank), "", "0.0000"]
    ]


def test_predict_continues_after_an_unreadable_image(capsys, tmp_path, mnist):
    (tmp_path / "a.png").write_text("<html>")
    save_image(tmp_path / "b.png", mnist.test.images[0])
    with pytest.raises(SystemExit) as raised:
        main(["predict", str(tmp_path)])
    assert raised.value.code == 2
    printed = capsys.readouterr()
    assert "a.png is a web page" in printed.err
    assert [row[1] for row in read_table(printed.out)] == ["7"]


def test_predict_writes_csv_and_network_inputs(capsys, tmp_path, workspace, mnist):
    save_image(tmp_path / "=1+1,猫.png", mnist.test.images[0])
    flags = ["--run", workspace / "runs/cnn-1", "--csv", "out.csv", "--show", "seen.png"]
    with change_directory(tmp_path):
        capture_output(capsys, main, "predict", "=1+1,猫.png", *flags)
    (row,) = csv.DictReader((tmp_path / "out.csv").read_text("utf-8-sig").splitlines())
    assert (row["source"], row["label"]) == ("'=1+1,猫.png", "7")
    np.testing.assert_array_equal(read_grayscale_png(tmp_path / "seen.png"), mnist.test.images[0])


def test_outputs_never_replace_user_or_run_files(capsys, tmp_path, small_set, mnist):
    first, second = (save_image(tmp_path / f"{n}.png", mnist.test.images[n]) for n in (0, 1))
    expected = "not an earlier output"
    assert expected in capture_error(capsys, main, "predict", "--show", first, second)
    assert expected in capture_error(capsys, main, "predict", "--csv", small_set, second)
    assert "belongs to the run" in capture_error(
        capsys, main, "predict", second, "--csv", "runs/cnn-1/metrics.csv"
    )
    np.testing.assert_array_equal(read_grayscale_png(first), mnist.test.images[0])


def test_predict_can_be_repeated_with_its_outputs_among_its_inputs(capsys, tmp_path, mnist):
    save_image(tmp_path / "0.png", mnist.test.images[0])
    command = ["predict", tmp_path, "--show", tmp_path / "seen.png", "--csv", tmp_path / "a.csv"]
    first_output = capture_output(capsys, main, *command)
    assert [row[1] for row in read_table(first_output)] == ["7"]
    assert capture_output(capsys, main, *command) == first_output


def test_predict_logs_an_output_among_its_inputs(capsys, tmp_path, mnist):
    image, seen = save_image(tmp_path / "0.png", mnist.test.images[0]), tmp_path / "seen.png"
    capture_output(capsys, main, "predict", image, "--show", seen)
    main(["predict", str(seen), "--show", str(seen)])
    assert f"Skipping {seen}" in capsys.readouterr().err


def test_predict_writes_csv_after_broken_pipe(tmp_path, small_set):
    command = [sys.executable, "-m", "mnist_cnn", "predict", small_set, "--csv", tmp_path / "a.csv"]
    reader, writer = os.pipe()
    os.close(reader)
    subprocess.run(command, stdout=writer, env={**os.environ, "PYTHONPATH": str(ROOT)}, check=True)
    assert len((tmp_path / "a.csv").read_text().splitlines()) == 301


def test_evaluate_matches_results_json(capsys, classifier):
    scores = json.loads(capture_output(capsys, main, "evaluate", "--json"))
    assert scores["accuracy"] == classifier.run.read_results()["test_accuracy"]
    assert (scores["count"], list(scores["per_class"])) == (10_000, list("0123456789"))


def test_evaluate_matches_classes_by_name(capsys, tmp_path, mnist):
    sevens = mnist.test.images[mnist.test.labels == 7][:5]
    data = save_npz(tmp_path / "a.npz", images=sevens, labels=["7"] * 5)
    scores = json.loads(capture_output(capsys, main, "evaluate", "--json", "--data", data))
    assert scores == {"accuracy": 1, "count": 5, "per_class": {"7": 1}}
    save_npz(data, images=sevens, labels=["cat"] * 5)
    assert "the class 'cat'" in capture_error(capsys, main, "evaluate", "--data", data)


def test_export_matches_predict(capsys, tmp_path, mnist, classifier):
    capture_output(capsys, main, "export", "--out", tmp_path / "模型")
    images = mnist.test.images[:3]
    probabilities = run_saved_model(tmp_path / "模型", images=images)["probabilities"]
    np.testing.assert_allclose(probabilities, classifier.predict(images), atol=1e-5)
    names = json.loads((tmp_path / "模型/assets.extra/class_names.json").read_text())
    assert names == list("0123456789")


def test_predict_rejects_float_images(classifier, mnist):
    with pytest.raises(UserError, match="expected uint8"):
        classifier.predict(mnist.test.images[:2] / 255)


def test_predict_prints_a_page_on_one_line(capsys, tmp_path, mnist, classifier):
    digits = mnist.test.images
    rows = np.block(
        [
            [digits[0], digits[1], 0 * digits[0], 0 * digits[0], digits[3]],
            [*digits[[4, 3, 1, 0, 4]]],
        ]
    )
    page = save_image(tmp_path / "page.png", 255 - np.pad(rows, 12).repeat(20, 0).repeat(20, 1))
    (row,) = read_table(
        capture_output(capsys, main, "predict", page, "--show", tmp_path / "seen.png")
    )
    characters = classifier.read(page)
    assert row[1:] == [r"72 0\n40274", f"{characters.confidence:.4f}"]
    assert read_grayscale_png(tmp_path / "seen.png").shape == (28, 8 * 28)
    found = np.asarray(Image.open(tmp_path / "seen-found.png"))
    left, top = (round(edge * 900 / (20 * 164)) for edge in characters[0].box[:2])
    assert [0, 128, 0] in found[top - 1 : top + 2, left + 5].tolist()
    top, left = 20 * (12 + np.argwhere(digits[0] > 64).min(axis=0))
    assert characters[0].box[:2] == pytest.approx((left, top), abs=25)


def test_predict_locates_low_confidence_by_line(capsys):
    answers = [("1", 0.9, 0), ("2", 0.9, 1), ("7", 0.2, 1)]
    characters = [Character(*answer, box=(0, 0, 1, 1), image=None) for answer in answers]
    log_warnings("a.png", OcrResult(characters, unread=[(5, 5, 9, 9)]))
    assert (
        capsys.readouterr().err == "a.png: could not read 1 component\n"
        "a.png: low confidence in the 7 at line 2 character 2\n"
    )


def test_predict_warns_of_low_confidence(capsys, tmp_path):
    cross = np.pad(np.eye(60) + np.eye(60)[::-1], 20)
    image = save_image(tmp_path / "x.png", np.uint8(255 * (ndimage.maximum_filter(cross, 5) == 0)))
    main(["predict", str(image)])
    assert "x.png: low confidence" in capsys.readouterr().err


def test_predict_warns_of_a_low_confidence_text_of_confident_characters(capsys):
    characters = [Character("1", value, 0, (0, 0, 1, 1), None) for value in (0.8, 0.6, 0.8)]
    log_warnings("a.png", OcrResult(characters))
    assert capsys.readouterr().err == "a.png: low confidence in the 1 at line 1 character 2\n"


def test_predict_names_the_size_limit_for_a_long_row(capsys, tmp_path, mnist):
    row = np.pad(np.hstack(mnist.train.images[:300]), 20)
    main(["predict", str(save_image(tmp_path / "row.png", 255 - row))])
    assert "under 7 pixels high once it is reduced to 1,400 pixels" in capsys.readouterr().err
