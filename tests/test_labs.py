"""The labs of docs/labs.md run as they are written, with fewer steps and images."""

import re

import numpy as np
import pytest

import train_dcgan
from dcgan import model
from tests.support import ROOT, find_code_blocks

SETUP, *LABS = find_code_blocks("docs/labs.md", "python")
MAX_LAB_LINES = 15


@pytest.fixture
def run_lab(monkeypatch, tmp_path, workspace, no_plots):
    """Runs the lab that contains a text, and returns its variables."""
    (tmp_path / "runs").mkdir()
    for name in ("cnn-1", "dcgan-1"):
        (tmp_path / "runs" / name).symlink_to(workspace / "runs" / name)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MPLBACKEND", "agg")

    def run_code(text):
        (code,) = [lab for lab in LABS if text in lab]
        variables = {}
        exec(SETUP + re.sub(r'(steps=|"steps": )\d+', r"\g<1>20", code), variables)
        return variables

    return run_code


def test_labs_are_short_and_each_has_a_test():
    assert len(LABS) == 6
    assert max(lab.count("\n") for lab in LABS) <= MAX_LAB_LINES


def test_sweep_rejects_the_lowest_learning_rate(run_lab, tiny_models):
    assert run_lab("val_accuracy")["best"] > 1e-5


def test_saliency_map_has_the_images_shape(run_lab, tmp_path):
    assert run_lab("saliency.png")["saliency"].max(axis=(1, 2)).tolist() == [1] * 10
    assert (tmp_path / "filters.png").exists()


def test_fgsm_lowers_the_accuracy(run_lab):
    first, *_, last = run_lab("fgsm.png")["accuracies"]
    assert first > 0.95 and last < 0.7


def test_linear_probes_learn_and_do_not_see_the_label(capsys, run_lab):
    run_lab("measure_probe")
    accuracies = re.findall(r": (\d\.\d+)", capsys.readouterr().out)
    assert [0.6 < float(accuracy) < 0.98 for accuracy in accuracies] == [True, True]


def test_latent_direction_adds_ink(run_lab):
    thin, *_, thick = map(np.mean, run_lab("arithmetic.png")["rows"])
    assert thick > thin


def test_classifiers_on_few_images_have_one_test_set(run_lab, tiny_models, classifier):
    data = run_lab("runs/few")["trained"].run.config.data
    assert data.test_fingerprint == classifier.run.config.data.test_fingerprint


def test_mlp_gan_trains(capsys, monkeypatch, tmp_path, small_set, no_plots):
    variables = dict(vars(model))
    exec(find_code_blocks("docs/labs.md", "py")[0], variables)
    for name in ("generator", "discriminator"):
        monkeypatch.setattr(train_dcgan, name, variables[name])
    options = {"init_scale": 1, "image_channel_init_scale": 1, "quiet": True}
    generator = train_dcgan.train(data=small_set, steps=2, out=tmp_path, **options)
    assert list(generator.graph.layers) == ["g_hidden", "g_output"]
    assert capsys.readouterr().err == ""


def test_assignment_table_names_functions_that_its_tests_use():
    rows = re.findall(
        r"\| `(.*)` \| `(.*)` \| `(.*)` \|", (ROOT / "docs/labs.md").read_text("utf-8")
    )
    assert len(rows) == 8
    for file, function, test_file in rows:
        assert f"def {function}(" in (ROOT / file).read_text("utf-8")
        assert f"{function}(" in (ROOT / test_file).read_text("utf-8")
