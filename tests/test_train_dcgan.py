from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

import dcgan.__main__
import train_dcgan
from dcgan import model
from dcgan.losses import LOSSES, sample_mismatched_labels
from harness.tensorflow import tf
from harness.training.input_pipeline import InputPipeline
from tests import degradation, models
from tests.support import capture_error, capture_output, read_grayscale_png, save_npz


def test_short_run_generates_each_rows_digit(workspace, classifier):
    run = workspace / "runs/dcgan-1"
    steps = [int(file.stem[5:]) for file in sorted((run / "samples").iterdir())]
    assert steps == [0, 50, 100, 150]
    assert Image.open(run / "progress.gif").n_frames == 4
    assert (run / "metrics.csv").read_text().startswith("step,d_loss,g_loss,D(x),D(G(z)),")

    cells = (
        read_grayscale_png(run / "samples.png")
        .reshape(10, 28, 10, 28)
        .swapaxes(1, 2)
        .reshape(100, 28, 28)
    )
    assert np.median(cells) < 10 and cells.max() > 240
    assert (
        np.mean(classifier.predict(cells).argmax(axis=1) == np.arange(100) // 10) > 0.4
    )  # chance is 0.1


def test_original_recipe_trains_on_less_than_a_batch(capsys, tmp_path, mnist):
    for name, digit in zip(["猫", "a,b", "ж"] * 3, mnist.train.images):
        directory = tmp_path / "data" / name
        directory.mkdir(parents=True, exist_ok=True)
        (directory / f"{digit.sum()}.png").write_bytes(degradation.render_on_white(digit, None))
    run, grid = tmp_path / "run", tmp_path / "grid.png"
    flags = ["--data", tmp_path / "data", "--out", run, "--recipe", "original", "--steps", 2]
    train_dcgan.main([str(flag) for flag in flags])
    printed = capsys.readouterr().err
    assert "the smallest, a,b, has 2 to train on" in printed
    assert "Mode collapse" in printed  # two steps draw only grey
    assert read_grayscale_png(run / "samples.png").shape == (3 * 28, 280)

    capture_output(
        capsys, dcgan.__main__.main, "sample", "--run", run, "--labels", '猫,"a,b"', "--out", grid
    )
    assert read_grayscale_png(grid).shape == (2 * 28, 280)


def test_batch_size_one_is_rejected(capsys):
    assert "from 2 to" in capture_error(capsys, train_dcgan.main, "--batch-size", 1)


def test_unlabeled_images_train_as_one_class(capsys, tmp_path, mnist, tiny_models):
    data = save_npz(tmp_path / "a.npz", images=mnist.train.images[:20])
    flags = ["--data", data, "--steps", 1, "--batch-size", 2, "--out", tmp_path / "run"]
    capture_output(capsys, train_dcgan.main, *flags)
    assert read_grayscale_png(tmp_path / "run/samples.png").shape == (280, 280)
    assert dcgan.load(tmp_path / "run").class_names == ["all"]


@pytest.mark.parametrize(
    ("network", "name"), [("generator", "extra"), ("discriminator", "g_extra")]
)
def test_layer_without_prefix_is_rejected(capsys, monkeypatch, tmp_path, small_set, network, name):
    models.patch_models(monkeypatch, **{network: {"name": name}})
    message = capture_error(
        capsys, train_dcgan.main, "--data", small_set, "--out", tmp_path / "run"
    )
    assert f"would not train {name}/weights" in message and f"starts with {network[0]}_" in message
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize(
    ("edit", "cause"), [({"uses_train": False}, "is_train=train"), ({"copies": 2}, "reshape")]
)
def test_broken_generator_is_rejected_before_training(
    capsys, monkeypatch, tmp_path, small_set, edit, cause
):
    models.patch_models(monkeypatch, generator=edit)
    flags = ["--data", small_set, "--out", tmp_path / "run"]
    assert cause in capture_error(capsys, train_dcgan.main, *flags)
    assert not (tmp_path / "run").exists()


def tiny_generator(z, y, train=True, **_):
    """Draws every image in one shade, which starts at 0.5."""
    with tf.variable_scope("", reuse=tf.AUTO_REUSE):
        shade = tf.get_variable("g_shade", initializer=0.5, use_resource=True)
    return shade * tf.ones([z.shape[0], 28, 28, 1])


def tiny_discriminator(image, y, reuse=False, **_):
    """Its logit is a weight, which starts at 0, times how much brighter than 0.3 an image is."""
    with tf.variable_scope("", reuse=reuse):
        weight = tf.get_variable("d_weight", initializer=0.0, use_resource=True)
    return None, weight * (tf.reduce_mean(image, [1, 2]) - 0.3)


def build_first_step(session, mnist, name, **changes):
    recipe = replace(train_dcgan.RECIPES[name], batch_size=16, steps=1000, **changes)
    recipe = recipe.resolve(replace(mnist, train=mnist.train.sample(200)), from_mnist=False)
    inputs = InputPipeline(mnist.train.sample(200), recipe, seed=0)
    train_op, metrics = train_dcgan.build_train_op(recipe, inputs)
    session.run(tf.global_variables_initializer())
    return lambda: session.run([train_op, metrics], inputs.get_feed_dict(1))[1]


@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.parametrize(("name", "updates"), [("tuned", (2, 1)), ("original", (1, 2))])
def test_updates_have_the_expected_direction_and_count(
    monkeypatch, session, mnist, loss, name, updates
):
    monkeypatch.setattr(train_dcgan, "generator", tiny_generator)
    monkeypatch.setattr(train_dcgan, "discriminator", tiny_discriminator)
    rates = {
        "learning_rate": 0.01,
        "discriminator_lr_multiplier": 3,
        "wrong_labels": 0,
        "gradient_penalty": 0,
    }
    build_first_step(session, mnist, name, loss=loss, **rates)()
    shade, weight = session.run(tf.trainable_variables())
    # MNIST is darker than the samples. Adam's first updates are each as long as the rate.
    assert weight == pytest.approx(-0.03 * updates[0], rel=0.2)
    # The generator would not move at all if it went first, while the weight is 0.
    assert shade - 0.5 == pytest.approx(-0.01 * updates[1], rel=0.02)


@pytest.mark.parametrize("loss", LOSSES)
def test_mismatched_labels_use_cross_entropy(monkeypatch, session, mnist, loss):
    def predict_constant(image, y, reuse, **_):
        with tf.variable_scope("", reuse=reuse):
            logit = tf.get_variable("d_logit", initializer=0.0, use_resource=True)
        return None, logit + 0 * tf.reduce_mean(image, [1, 2])

    def create_sgd(rate, *_):
        return tf.train.GradientDescentOptimizer(1.0)

    monkeypatch.setattr(train_dcgan, "generator", tiny_generator)
    monkeypatch.setattr(train_dcgan, "discriminator", predict_constant)
    monkeypatch.setattr(tf.train, "AdamOptimizer", create_sgd)
    build_first_step(
        session,
        mnist,
        "tuned",
        loss=loss,
        discriminator_updates=1,
        wrong_labels=0.6,
        gradient_penalty=0,
    )()
    # Real images and samples pull equally. The slope of -log(1 - sigmoid) at 0 is a half.
    expected = 0 if loss == "wasserstein" else -0.3  # a critic's term is relative to real images
    assert session.run(tf.trainable_variables("d_")) == pytest.approx([expected], abs=3e-7)


@pytest.mark.parametrize(("is_small", "fraction"), [(True, 0.9), (False, 0)])
def test_translation_applies_to_real_and_fake_images(
    monkeypatch, session, mnist, is_small, fraction
):
    recorded_images = []

    def record_inputs(image, y, reuse, **_):
        recorded_images.append(image)
        return tiny_discriminator(image, y, reuse)

    monkeypatch.setattr(train_dcgan, "generator", tiny_generator)
    monkeypatch.setattr(train_dcgan, "discriminator", record_inputs)
    white = replace(mnist.train.sample(200), images=np.full((200, 28, 28), 255, np.uint8))
    recipe = train_dcgan.RECIPES["tuned"].resolve(
        replace(mnist, train=white) if is_small else mnist, False
    )
    inputs = InputPipeline(white, recipe, seed=0)
    train_dcgan.build_train_op(recipe, inputs)
    session.run(tf.global_variables_initializer())
    # All but one of the 25 shifts leave a black edge.
    edged = (np.array(session.run(recorded_images, inputs.get_feed_dict(1))) == 0).any(
        axis=(2, 3, 4)
    )
    assert edged.mean(axis=1) == pytest.approx([fraction] * 6, rel=0.12)


@pytest.mark.parametrize("is_input_zeroed", [False, True])
def test_generator_learns_only_from_the_discriminator(monkeypatch, session, mnist, is_input_zeroed):
    def ignore_images(image, y, reuse, **_):
        return model.discriminator(0 * image, y, reuse)

    if is_input_zeroed:
        monkeypatch.setattr(train_dcgan, "discriminator", ignore_images)
    step = build_first_step(session, mnist, "tuned")
    before = session.run(tf.trainable_variables("g_.*/weights"))
    step()
    after = session.run(tf.trainable_variables("g_.*/weights"))
    assert {np.array_equal(*pair) for pair in zip(before, after)} == {is_input_zeroed}


def test_mismatched_label_is_any_other_class(session):
    counts = session.run(sample_mismatched_labels(tf.one_hot([3] * 900, 10), [0, 0])).sum(axis=0)
    assert counts[3] == 0 and np.delete(counts, 3).min() > 70


def test_train_op_runs_update_ops(monkeypatch, session, mnist):
    calls = tf.Variable(0, trainable=False)

    def count_calls(z, y, **_):
        tf.add_to_collection(tf.GraphKeys.UPDATE_OPS, calls.assign_add(1))  # as tf.layers does
        return tiny_generator(z, y)

    monkeypatch.setattr(train_dcgan, "generator", count_calls)
    monkeypatch.setattr(train_dcgan, "discriminator", tiny_discriminator)
    build_first_step(session, mnist, "tuned")()
    assert session.run(calls) == 1


def test_gradient_penalty_mixes_images_with_the_same_labels(monkeypatch, session, mnist):
    def record_inputs(critic, real, fake, seed):
        calls.append((critic.keywords["y"], real))
        return 0.0

    calls = []
    monkeypatch.setattr(train_dcgan, "generator", tiny_generator)
    monkeypatch.setattr(train_dcgan, "discriminator", tiny_discriminator)
    monkeypatch.setattr(train_dcgan, "compute_gradient_penalty", record_inputs)
    build_first_step(session, mnist, "tuned", loss="wasserstein")
    # The fake batch has the labels of the first output of each split.
    assert [(y.value_index, real.value_index) for y, real in calls] == [(0, 0), (0, 0)]


def test_gradient_penalty_is_part_of_the_critics_update(monkeypatch, mnist):
    monkeypatch.setattr(train_dcgan, "generator", tiny_generator)
    monkeypatch.setattr(train_dcgan, "discriminator", tiny_discriminator)
    settings = {"optimizer": "sgd", "momentum": 0, "learning_rate": 1, "discriminator_updates": 1}
    weights = []
    for gradient_penalty in (0, 10):
        with tf.Graph().as_default(), tf.Session() as session:
            step = build_first_step(
                session, mnist, "original", gradient_penalty=gradient_penalty, **settings
            )
            (weight,) = tf.trainable_variables("d_")
            weight.load(14.0)
            step()
            weights.append(session.run(weight))
    # The gradient's norm is weight / 28, so the penalty's slope is 2 (0.5 - 1) / 28.
    assert weights[1] - weights[0] == pytest.approx(10 / 28, rel=1e-3)


def test_critic_learns_from_mismatched_labels(monkeypatch, session, mnist):
    def score_label(image, y, reuse, **_):
        """Its logit is a weight, which starts at 0, if the label is 3."""
        with tf.variable_scope("", reuse=reuse):
            weight = tf.get_variable("d_weight", initializer=0.0, use_resource=True)
        return None, weight * y[:, 3:4] + 0 * tf.reduce_mean(image, [1, 2])

    monkeypatch.setattr(train_dcgan, "generator", tiny_generator)
    monkeypatch.setattr(train_dcgan, "discriminator", score_label)
    threes = replace(mnist, train=replace(mnist.train, labels=np.full(60_000, 3)))
    settings = {"optimizer": "sgd", "momentum": 0, "learning_rate": 1, "gradient_penalty": 0}
    build_first_step(
        session, threes, "original", loss="wasserstein", wrong_labels=0.6, **settings
    )()
    # Real images and samples cancel. The slope of softplus(0 - weight) at 0 is minus a half.
    assert session.run(tf.trainable_variables("d_")) == pytest.approx([0.3])
