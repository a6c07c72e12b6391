"""Both pages, for runs on 32×32 color images."""

import numpy as np
import pytest
from PIL import Image

import dcgan.explore
import mnist_cnn.explore
import train_cnn
import train_dcgan
from tests.browser.conftest import BackgroundServer
from tests.support import decode_data_url, save_image, save_npz

CLASS_NAMES = ["blue", "green", "red"]


def create_color_images(labels):
    """uint8 `[N, 32, 32, 3]` noise, in which the channel that each label names is brighter."""
    images = np.random.RandomState(0).randint(0, 128, (len(labels), 32, 32, 3), np.uint8)
    for image, label in zip(images, labels):
        image[..., ["red", "green", "blue"].index(label)] += 127
    return images


@pytest.fixture
def train_options(tmp_path, no_plots):
    labels = CLASS_NAMES * 40
    data = save_npz(tmp_path / "data.npz", images=create_color_images(labels), labels=labels)
    return {"data": data, "steps": 2, "batch_size": 8, "out": tmp_path / "run"}


def read_pixels(page, selector):
    """The RGB pixels of an `img` or a `canvas` element."""
    script = """const element = document.querySelector(arguments[0]);
        return element.src ?? element.toDataURL()"""
    with Image.open(decode_data_url(page.execute_script(script, selector))) as image:
        return np.asarray(image.convert("RGB"))


def has_color(pixels):
    return np.ptp(pixels, axis=-1).any()


def test_classifier_page_keeps_color_and_has_no_pad(browser, train_options, tmp_path):
    classifier = train_cnn.train(**train_options)
    (image,) = create_color_images(["red"])[:, ::-1]
    with BackgroundServer(mnist_cnn.explore.create_app(classifier)) as server:
        page = browser.open_page(server.url)
        assert page.get_texts("#layers figcaption")[:2] == ["reshape 32×32×3", "conv1 32×32×32"]
        assert page.find("#input-size").text == "32×32"
        assert not page.find("#clear").is_displayed()
        assert "Draw" not in page.find("main").text
        example = read_pixels(page, "#pad")
        assert has_color(example)
        page.find("#pad").click()
        np.testing.assert_array_equal(read_pixels(page, "#pad"), example)

        page.find("#file").send_keys(str(save_image(tmp_path / "a.png", image)))
        page.wait_until(lambda: np.array_equal(read_pixels(page, "#input"), image))
        page.wait_until_current()
        preview_means = read_pixels(page, "#pad").mean(axis=(0, 1))
        np.testing.assert_allclose(preview_means, image.mean(axis=(0, 1)), atol=5)
        script = "return [...document.querySelectorAll('progress')].map((bar) => bar.value)"
        expected = classifier.predict(image[None])[0]
        np.testing.assert_allclose(page.execute_script(script), expected, atol=1e-5)

        page.find("#layers button").click()
        assert page.find("dialog h2").text == "reshape"
        np.testing.assert_array_equal(read_pixels(page, "dialog canvas"), image)
        page.find("dialog button:last-child").click()
        page.find("#layers figure:nth-child(2) button").click()
        assert read_pixels(page, "dialog img").shape == (5, 5, 3)
        assert has_color(read_pixels(page, "dialog img"))


def test_generator_page_keeps_color(browser, train_options):
    generator = train_dcgan.train(**train_options)
    with BackgroundServer(dcgan.explore.create_app(generator)) as server:
        page = browser.open_page(f"{server.url}?cell=12&step=2")
        assert page.get_texts("#grid b") == page.get_texts("#scores b") == CLASS_NAMES
        grid = read_pixels(page, "#grid img")
        assert grid.shape == (3 * 32, 10 * 32, 3)
        assert has_color(grid)
        sample = read_pixels(page, "#sample")
        assert sample.shape == (256, 256, 3)
        np.testing.assert_allclose(sample[::8, ::8].astype(int), grid[32:64, 64:96], atol=1)
        with Image.open(generator.run.path / "samples.png") as saved_grid:
            np.testing.assert_array_equal(read_pixels(page, "#saved-grid img"), saved_grid)

        assert page.get_texts("#layers figcaption")[-1] == "g_deconv2d4 32×32×3"
        page.find("#layers figure:last-child button").click()
        assert page.find("dialog h2").text == "g_deconv2d4"
        np.testing.assert_array_equal(read_pixels(page, "dialog canvas"), sample)
