"""Runs on color images, through every command and call."""

import numpy as np
import pytest
from PIL import ExifTags, Image

import dcgan
import dcgan.__main__
import mnist_cnn.__main__
import train_cnn
import train_dcgan
from harness.errors import UserError
from tests.graphs import read_weights, run_saved_model, stop_after_step
from tests.support import capture_error, capture_output, save_image, save_npz
from utils import load_data

COLORS = {"blue": (40, 40, 220), "red": (160, 10, 10)}  # about equally bright in grayscale


@pytest.fixture(scope="module")
def photos(tmp_path_factory):
    """A directory of noisy 48×40 images, whose class is their color."""
    directory = tmp_path_factory.mktemp("photos")
    random = np.random.RandomState(0)
    for name, color in COLORS.items():
        for index in range(30):
            pixels = np.clip(color + random.normal(0, 20, (40, 48, 3)), 0, 255)
            save_image(directory / name / f"{index}.png", np.uint8(pixels))
    return directory


@pytest.fixture(scope="module")
def color_classifier(tmp_path_factory, photos):
    return train_cnn.train(data=photos, steps=20, batch_size=8, out=tmp_path_factory.mktemp("cnn"))


@pytest.fixture(scope="module")
def color_generator(tmp_path_factory, photos):
    options = {"steps": 20, "batch_size": 4, "discriminator_updates": 1}
    return train_dcgan.train(data=photos, out=tmp_path_factory.mktemp("dcgan"), **options)


def has_color(path):
    return np.ptp(np.asarray(Image.open(path).convert("RGB")), axis=2).max() > 0


def test_classifier_learns_colors_and_predicts_from_training_pixels(photos, color_classifier):
    assert color_classifier.image_shape == (32, 32, 3)
    assert color_classifier.evaluate()["accuracy"] == 1
    (images, _), (test_images, _) = load_data(photos)
    pixels = color_classifier.read_picture(photos / "red/0.png")
    assert any(np.array_equal(pixels, image) for image in [*images, *test_images])
    for picture in (photos / "red/0.png", Image.open(photos / "red/0.png")):
        (character,) = color_classifier.read(picture)
        assert (character.label, character.box) == ("red", (0, 0, 48, 40))
        np.testing.assert_array_equal(character.image, pixels)
    assert color_classifier.compute_input_gradients(pixels, "blue").shape == (1, 32, 32, 3)


def test_read_gives_the_upright_box_and_pixels_of_a_rotated_photo(
    tmp_path, photos, color_classifier
):
    upright = Image.open(photos / "red/0.png")
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    upright.rotate(90, expand=True).save(tmp_path / "rotated.png", exif=exif)
    (character,) = color_classifier.read(tmp_path / "rotated.png")
    assert character.box == (0, 0, 48, 40)
    expected = color_classifier.read_picture(photos / "red/0.png")
    np.testing.assert_array_equal(character.image, expected)


def test_classifier_commands_keep_color(capsys, tmp_path, photos, color_classifier):
    def run_command(*arguments):
        return capture_output(
            capsys, mnist_cnn.__main__.main, *arguments, "--run", color_classifier.run.path
        )

    image = color_classifier.read_picture(photos / "blue/0.png")
    data = save_npz(tmp_path / "a.npz", images=image[None])
    printed = run_command("predict", photos / "red/0.png", data, "--show", tmp_path / "a.png")
    assert [line.split("\t")[1] for line in printed.splitlines()] == ["red", "blue"]
    assert has_color(tmp_path / "a.png")
    run_command("export", "--out", tmp_path / "model")
    exported = run_saved_model(tmp_path / "model", images=image[None])["probabilities"]
    np.testing.assert_allclose(exported, color_classifier.predict(image), atol=1e-4)


def test_generator_commands_keep_color(capsys, monkeypatch, tmp_path, photos, color_generator):
    monkeypatch.setattr("dcgan.projection.STEP_COUNT", 2)
    run = color_generator.run
    for name, *arguments in [
        ("a.png", "sample"),
        ("b.png", "sample", "--annotate"),
        ("c.gif", "interpolate"),
        ("d.png", "project", photos / "red/0.png", "--labels", "red"),
        ("set/", "sample", "--count", 2),
    ]:
        capture_output(
            capsys, dcgan.__main__.main, *arguments, "--run", run.path, "--out", tmp_path / name
        )
    files = [
        *tmp_path.glob("?.???"),
        *tmp_path.glob("set/*/*"),
        run.path / "progress.gif",
        run.path / "samples.png",
    ]
    assert list(map(has_color, files)) == [True] * 8
    assert Image.open(tmp_path / "a.png").size == (320, 64)
    assert "frechet_distance" in run.read_results()["quality"]


def test_generator_calls_take_color(tmp_path, color_generator, color_classifier, classifier):
    images = color_generator.sample()
    assert (images.shape, color_generator.graph.output_range) == ((2, 32, 32, 3), [-1, 1])
    assert color_generator.discriminate(images, list(COLORS)).shape == (2,)
    assert color_generator.extract_discriminator_features(images).shape == (2, 1024)
    assert (
        dcgan.evaluate(color_generator, color_classifier, count=20)["label_accuracy"]["real"] == 1
    )
    with pytest.raises(UserError, match="has images of shape"):
        dcgan.evaluate(color_generator, classifier)
    color_generator.export(tmp_path / "model")
    assert (
        run_saved_model(tmp_path / "model", z=np.zeros((2, 100)), y=np.eye(2))["images"].shape
        == images.shape
    )


@pytest.mark.parametrize("script", [train_cnn, train_dcgan])
def test_run_resumes_and_passes_on_its_shape(
    capsys, monkeypatch, tmp_path, photos, tiny_models, script
):
    options = {"data": photos, "steps": 2, "image_size": 12, "horizontal_flip": True}
    script.train(out=tmp_path / "a", **options)
    with monkeypatch.context() as patches, pytest.raises(KeyboardInterrupt):
        stop_after_step(patches, 1)
        script.train(out=tmp_path / "b", **options)
    assert "--image-size 12, not 16" in capture_error(
        capsys, script.main, "--image-size", 16, "--out", tmp_path / "b"
    )
    script.train(out=tmp_path / "b")
    np.testing.assert_equal(read_weights(tmp_path / "a"), read_weights(tmp_path / "b"))

    flags = ["--init-from", tmp_path / "a", "--channels", 1, "--out", tmp_path / "c"]
    assert "need --channels 3" in capture_error(capsys, script.main, *flags)
    assert not (tmp_path / "c").exists()
    tuned = script.train(init_from=tmp_path / "a", data=photos, steps=1, out=tmp_path / "c")
    assert tuned.image_shape == (12, 12, 3)


@pytest.mark.parametrize("flags", ["--image-size 30", "--image-size 68", "--channels 4"])
def test_unsupported_shape_is_rejected(capsys, flags):
    assert flags.split()[0] in capture_error(capsys, train_dcgan.main, *flags.split())


def test_summary_shows_the_shapes_at_64_pixels(capsys, photos):
    printed = capture_output(
        capsys, train_cnn.main, "--summary", "--data", photos, "--image-size", 64
    )
    assert "pool2 16×16×64" in " ".join(printed.split())


def test_mnist_trains_at_another_size(tmp_path, tiny_models):
    options = {"pictures": "plain", "image_size": 8, "steps": 1}
    assert train_cnn.train(out=tmp_path, **options).image_shape == (8, 8, 1)


def test_fine_tuning_reads_handwriting_at_the_source_runs_shape(tmp_path, small_set, tiny_models):
    options = {"data": small_set, "steps": 1}
    train_cnn.train(pictures="plain", image_size=32, out=tmp_path / "source", **options)
    tuned = train_cnn.train(init_from=tmp_path / "source", out=tmp_path / "run", **options)
    assert (tuned.preprocessing.kind, tuned.image_shape) == ("plain", (32, 32, 1))
