"""The examples in the README and in docs/posts.md run as they are written."""

import difflib
import importlib
import re
import shlex
from dataclasses import fields

import pytest

import train_cnn
import train_dcgan
from dcgan import evaluation, projection
from tests.support import (
    ROOT,
    capture_output,
    change_directory,
    find_code_blocks,
    read_grayscale_png,
)


@pytest.fixture(autouse=True)
def in_trained_workspace(tmp_path, workspace):
    (tmp_path / "runs").symlink_to(workspace / "runs")
    with change_directory(tmp_path):
        yield


def test_readme_commands_run(capsys, monkeypatch, tmp_path):
    for size in ("NEAREST_NEIGHBOR_SAMPLES", "FRECHET_SAMPLES", "MEMORIZATION_SAMPLES"):
        monkeypatch.setattr(evaluation, size, 300)
    monkeypatch.setattr(projection, "STEP_COUNT", 2)
    (tmp_path / "docs").symlink_to(ROOT / "docs")
    printed, lines = "", find_code_blocks("README.md", "console")[0].splitlines()
    for line in filter(lambda line: line.startswith("$"), lines):
        _, _, _, package, *arguments = shlex.split(line)
        printed += capture_output(
            capsys, importlib.import_module(f"{package}.__main__").main, *arguments
        )
    (source, text), (expected_source, expected) = (x.split("\t")[:2] for x in (printed, lines[1]))
    assert source == expected_source
    # The README's text is a default run's. The short shared run may misread a digit or two.
    assert difflib.SequenceMatcher(None, text, expected).ratio() > 0.85
    assert "Nearest-neighbor error" in printed
    assert len(list(tmp_path.glob("sevens/7/*.png"))) == 500


def test_readme_python_runs():
    names = {}
    exec(find_code_blocks("README.md", "python")[0], names)
    assert (names["images"].shape, names["probabilities"].shape) == ((2, 28, 28), (2, 10))


def test_posts_page_script_trains_both_networks():
    names = {}
    exec(find_code_blocks("docs/posts.md", "python")[0].replace("= 3000", "= 1"), names)
    assert read_grayscale_png("samples.png").shape == (224, 224)
    assert {"conv2d", "deconv2d", "lrelu", "batch_norm_layer"} <= names.keys()


@pytest.mark.parametrize(("script", "column"), [(train_cnn, 3), (train_dcgan, 4)])
def test_hyperparameter_table_matches_the_recipes(script, column):
    text = (ROOT / "docs/training.md").read_text("utf-8").partition("## Hyperparameters")[2]
    rows = [row.split("|") for row in text.splitlines() if row.count("|") == 5]
    documented = {
        row[1].strip("` -"): row[column].strip() for row in rows[2:] if row[column].strip()
    }
    expected = {}
    for field in fields(script.Recipe):
        values = [
            getattr(script.RECIPES[n], field.name) for n in ("tuned", "original", "fine-tune")
        ]
        cells = [f"{value:g}" if isinstance(value, float) else str(value) for value in values]
        expected[field.name.replace("_", "-")] = ", ".join(
            cells if len(set(cells)) > 1 else cells[:1]
        )
    assert documented == expected


def test_posts_page_restores_the_generator():
    exec(find_code_blocks("docs/posts.md", "python")[1], {})
    assert read_grayscale_png("digits.png").shape == (56, 140)


def test_notebook_example_runs():
    names = {}
    exec(find_code_blocks("docs/training.md", "python")[0].replace("=50", "=2"), names)
    del train_cnn.RECIPES["dropout"]
    assert names["maps"].shape == (1, 28, 28, 32)


@pytest.mark.parametrize(
    "page", [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))], ids=lambda p: p.name
)
def test_links_have_targets(page):
    for path, anchor in re.findall(r"]\(([^)#:]*)#?([^):]*)\)", page.read_text("utf-8")):
        target = page.parent / (path or page.name)
        assert target.exists()
        if anchor:
            headings = re.findall("^#+ (.*)", target.read_text("utf-8").lower(), re.MULTILINE)
            assert anchor in [heading.replace(" ", "-") for heading in headings]
