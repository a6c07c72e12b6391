import csv

import numpy as np
import pytest
from PIL import Image

import dcgan.__main__
import train_cnn
from mnist_cnn.__main__ import main
from tests.support import capture_error, capture_output, save_npz


@pytest.fixture(autouse=True)
def in_temp_directory(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)


def test_compare_groups_seeds_under_a_parent_directory(capsys, small_set, tiny_models):
    accuracies = []
    for index, (keep_prob, seed) in enumerate([(1, 0), (1, 1), (0.5, 0)]):
        options = {"keep_prob": keep_prob, "seed": seed, "out": f"study/={index}"}
        run = train_cnn.train(data=small_set, steps=3, **options).run
        accuracies.append(run.read_results()["test_accuracy"])
    with open("study/=0/metrics.csv", "a") as file:
        file.write(",1,1,,\n")  # a row with no step
    for _ in range(2):  # it replaces its own outputs
        printed = capture_output(capsys, main, "compare", "study", "--csv", "table.csv")
    mean = np.mean(accuracies[:2])
    stddev = np.std(accuracies[:2], ddof=1)
    assert printed.splitlines()[0] == "Baseline: keep_prob=1.0"
    assert f"{mean:.4f} ± {stddev:.4f}" in printed

    with open("table.csv", encoding="utf-8-sig") as file:
        baseline, dropout = csv.DictReader(file)
    assert (baseline["seeds"], baseline["runs"]) == ("2", "'=0 =1")
    assert float(baseline["test_accuracy (std)"]) == pytest.approx(stddev)
    assert (dropout["settings"], float(dropout["test_accuracy"])) == (
        "keep_prob=0.5",
        accuracies[2],
    )
    colors = {color[:3] for _, color in Image.open("curves.png").getcolors(10**6)}
    assert {(31, 119, 180), (255, 127, 14)} <= colors  # matplotlib's first two


def test_compare_distinguishes_changed_data_at_one_path(capsys, tmp_path, mnist, tiny_models):
    for count in (40, 60):
        examples = mnist.train.sample(count)
        save_npz(tmp_path / "a.npz", images=examples.images, labels=examples.labels % 2)
        train_cnn.train(data="a.npz", steps=1)
    assert capture_output(capsys, main, "compare").count("data=a.npz#") == 2


def test_compare_does_not_replace_a_runs_curves(capsys, generator):
    path = generator.run.path
    message = capture_error(
        capsys, dcgan.__main__.main, "compare", path, "--out", path / "curves.png"
    )
    assert "belongs to the run" in message
