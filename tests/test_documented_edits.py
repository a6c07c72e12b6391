"""Makes the edits of docs/changing.md in a copy, and trains, loads, resumes and compares it."""

import os
import shutil
import subprocess
import sys

import dcgan
import dcgan.__main__
import mnist_cnn
import mnist_cnn.__main__
from tests.support import ROOT, capture_output, find_code_blocks

DENSE_LAYER, BATCH_NORM, GENERATOR_LAYER, FIELD, LOSS = find_code_blocks("docs/changing.md", "py")
PROGRAM = """
import pytest, {script} as script
from tests.graphs import stop_after_step

with pytest.MonkeyPatch.context() as patches, pytest.raises(KeyboardInterrupt):
    stop_after_step(patches, 1)
    script.train(out="edited", steps=2, batch_size=4, **{options})
script.train(out="edited")
"""


def train_edited_copy(directory, script, edits, **options):
    """Each of `edits` is a file, a text in it and its replacement. Returns the finished run."""
    for name in ("dcgan", "mnist_cnn"):
        shutil.copytree(ROOT / name, directory / name)
    shutil.copy(ROOT / "ops.py", directory)
    shutil.copy(ROOT / f"{script}.py", directory)
    for name, text, replacement in edits:
        content = (directory / name).read_text("utf-8")
        assert text in content
        (directory / name).write_text(content.replace(text, replacement), "utf-8")
    command = [sys.executable, "-c", PROGRAM.format(script=script, options=options)]
    subprocess.run(command, cwd=directory, env={**os.environ, "PYTHONPATH": str(ROOT)}, check=True)
    return directory / "edited"


def test_edited_classifier_keeps_its_network(capsys, tmp_path, small_set, mnist, classifier):
    dropout = "    # Dropout zeroes"
    edits = [
        ("mnist_cnn/model.py", dropout, DENSE_LAYER + BATCH_NORM + dropout),
        ("mnist_cnn/model.py", "1024", "fc1_units"),
        ("mnist_cnn/model.py", "    classes: int = 10,", "    classes: int = 10, fc1_units=1024,"),
        ("mnist_cnn/recipes.py", "    init_mean: float", FIELD + "    init_mean: float"),
        ("train_cnn.py", "train=train,", "train=train, fc1_units=recipe.fc1_units,"),
    ]
    run = train_edited_copy(tmp_path, "train_cnn", edits, data=str(small_set), fc1_units=16)
    edited = mnist_cnn.load(run)
    assert edited.layers(mnist.test.images[:3])["fc1b"].shape == (3, 16)
    assert edited.weights["batch_norm/moving_mean"].shape == (16,)
    arguments = ["compare", classifier.run.path, run, "--out", tmp_path / "a.png"]
    printed = capture_output(capsys, mnist_cnn.__main__.main, *arguments)
    assert "in mnist_cnn/model.py:" in printed and "in train_cnn.py:" in printed
    assert "    h_fc1 = batch_norm_layer(h_fc1, is_train=train)" in printed


def test_edited_gan_keeps_its_networks(capsys, tmp_path, small_set, generator):
    concat = '    h1 = tf.concat([h1, y], 1, name="active1_concat_y")'
    edits = [
        ("dcgan/model.py", concat, GENERATOR_LAYER + concat),
        ("dcgan/model.py", 'norm(h3, name="d_bn3")', "h3"),
        ("dcgan/losses.py", "LOSSES = {\n", "LOSSES = {\n" + LOSS),
        ("train_dcgan.py", '"d_loss": d_loss,', '"d_loss": d_loss, "mine": 2 * d_loss,'),
    ]
    run = train_edited_copy(tmp_path, "train_dcgan", edits, data=str(small_set), loss="absolute")
    edited = dcgan.load(run)
    assert "d_bn3/gamma" not in edited.weights
    assert 0.07 < edited.weights["g_fully_connected1b/weights"].std() < 0.09  # --init-scale 4
    assert edited.discriminate(edited.sample(), range(10)).shape == (10,)
    assert "mine" in edited.run.read_results()["last_metrics"]
    arguments = ["compare", generator.run.path, run, "--out", tmp_path / "a.png"]
    printed = capture_output(capsys, dcgan.__main__.main, *arguments)
    assert "loss=absolute" in printed and 'h3 = lrelu(h3, name="lrelu3")' in printed
