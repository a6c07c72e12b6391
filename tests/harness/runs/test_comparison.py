import csv
import json
import shutil
import warnings
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import dcgan.__main__
import train_cnn
from harness.errors import UserError
from harness.tensorflow import tf
from mnist_cnn.__main__ import main
from tests import models
from tests.graphs import stop_after_step
from tests.harness.compat.legacy_runs import rebuild_run
from tests.support import capture_error, capture_output, list_imported_modules, save_npz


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
    _, rows = compare_runs(capsys)
    assert [name[:11] for name in rows] == ["(baseline)", "data=a.npz#"]


def test_compare_does_not_replace_a_runs_curves(capsys, generator):
    path = generator.run.path
    message = capture_error(
        capsys, dcgan.__main__.main, "compare", path, "--out", path / "curves.png"
    )
    assert "belongs to the run" in message


def compare_runs(capsys, *paths):
    """The printed text, and the CSV's rows by group."""
    with warnings.catch_warnings():
        warnings.simplefilter("error", FutureWarning)
        printed = capture_output(capsys, main, "compare", *paths, "--csv", "table.csv")
    with open("table.csv", encoding="utf-8-sig") as file:
        return printed, {row["settings"]: row for row in csv.DictReader(file)}


def test_compare_does_not_average_a_run_with_its_copy(capsys, classifier):
    for name in ("a/0", "b/deeper/0"):
        shutil.copytree(classifier.run.path, f"runs/{name}")
    printed, rows = compare_runs(capsys)
    assert {name: row["runs"] for name, row in rows.items()} == {
        "(baseline)": "a/0",
        "repeat=2": "b/deeper/0",
    }
    assert "±" not in printed


def test_compare_lists_unfinished_diverged_and_corrupt_runs(
    capsys, monkeypatch, small_set, tiny_models
):
    options = {"data": small_set, "steps": 5}
    train_cnn.train(out="runs/finished", **options)
    with pytest.raises(UserError, match="diverged"):
        train_cnn.train(lr=1e30, out="runs/unstable", **options)
    with monkeypatch.context() as patches, pytest.raises(KeyboardInterrupt):
        stop_after_step(patches, 1)
        train_cnn.train(seed=1, out="runs/stopped", **options)
    (shutil.copytree("runs/finished", Path("runs/corrupt")) / "results.json").write_text("")
    printed, rows = compare_runs(capsys)
    assert "(1 of 2)" in printed and "runs/corrupt/results.json is corrupt" in printed
    assert "stopped is unfinished" in printed and "unstable diverged" in printed
    assert [(row["seeds"], row["test_accuracy (runs)"]) for row in rows.values()] == [
        ("2", "1"),
        ("1", "0"),
    ]


def test_compare_separates_test_sets_and_joins_evaluations(capsys, tmp_path, mnist, tiny_models):
    for name, start in [("a", 0), ("b", 100), ("common", 200)]:
        save_npz(f"{name}.npz", images=mnist.train.images[start:][:100], labels=[0, 1] * 50)
    for name, seed in [("a", 0), ("a", 1), ("b", 0)]:
        train_cnn.train(data=f"{name}.npz", steps=1, seed=seed, out=f"runs/{name}{seed}")
    for name in ("a0", "b0"):
        capture_output(capsys, main, "evaluate", "--run", f"runs/{name}", "--data", "common.npz")
    printed, rows = compare_runs(capsys)
    assert printed.count("Evaluated on the test images") == 2
    for row in rows.values():
        counts = {name: row[name] for name in row if name.endswith("(runs)")}
        assert sorted(n for name, n in counts.items() if "test images" in name) == [
            "0",
            row["seeds"],
        ]
        assert [n for name, n in counts.items() if "common.npz" in name] == ["1"]


def test_compare_separates_models_that_were_replaced_in_memory(
    capsys, monkeypatch, small_set, no_plots
):
    for seed, activation in enumerate([tf.nn.relu, tf.nn.relu, tf.tanh]):
        models.patch_models(monkeypatch, deepnn={"after": activation})
        train_cnn.train(data=small_set, steps=1, seed=seed)
    _, rows = compare_runs(capsys)
    assert {name: row["seeds"] for name, row in rows.items()} == {
        "(baseline)": "2",
        "code=cnn-3": "1",
    }


def test_compare_groups_legacy_runs_only_if_their_graphs_agree(capsys, tmp_path):
    for seed in range(3):
        run = rebuild_run("5-cnn-trained", tmp_path / "runs" / str(seed), finished=True)
        config = json.loads((run / "config.json").read_text())
        config["settings"].update(seed=seed, learning_rate=max(1, seed))
        (run / "config.json").write_text(json.dumps(config))
    graph = run / "network/plain.pb"
    graph.write_bytes(graph.read_bytes().replace(b"Relu", b"Tanh"))
    printed, rows = compare_runs(capsys)
    assert {name: row["seeds"] for name, row in rows.items()} == {
        "(baseline)": "2",
        "learning_rate=2 code=2/5-cnn-trained": "1",
    }
    assert "no stored source" in printed


def test_compare_writes_a_pdf_without_importing_tensorflow(tmp_path, generator):
    arguments = ["dcgan", "compare", generator.run.path, "--out", "a.pdf"]
    assert "tensorflow" not in list_imported_modules(arguments, tmp_path)
    assert (tmp_path / "a.pdf").read_bytes().startswith(b"%PDF")


def test_compare_groups_seeds_whose_data_was_renamed(capsys, small_set, tiny_models):
    for seed, name in enumerate(["my digits.npz", "digits.npz"]):
        train_cnn.train(data=shutil.copy(small_set, name), steps=1, seed=seed)
    assert compare_runs(capsys)[1]["(baseline)"]["seeds"] == "2"


def test_compare_separates_runs_with_and_without_rewrites(capsys, small_set, tiny_models):
    for plain_ops in (False, True):
        train_cnn.train(data=small_set, steps=1, plain_ops=plain_ops)
    assert list(compare_runs(capsys)[1]) == ["(baseline)", "plain_ops=True"]


def test_compare_separates_gans_with_and_without_retained_classes(capsys, generator):
    for name in ("a", "b"):
        shutil.copytree(
            generator.run.path, f"runs/{name}", ignore=shutil.ignore_patterns("evaluation.json")
        )
    save_npz("runs/b/retained.npz", y_train=["7"])
    assert capture_output(capsys, dcgan.__main__.main, "compare").count("against real images") == 2


def test_evaluate_on_the_runs_own_data_scores_no_training_image(tmp_path, small_set, tiny_models):
    classifier = train_cnn.train(data=small_set, steps=1)
    assert classifier.evaluate(shutil.copy(small_set, tmp_path)) == classifier.evaluate()
