"""The HTTP routes of the GAN's page."""

import math
from pathlib import Path
from typing import Any, List, Tuple

import numpy as np
from flask import Flask, abort, request
from scipy.special import expit

from dcgan.inference import Generator, list_saved_grids, sample_latents
from harness.errors import UserError
from harness.imaging.grids import make_grid
from harness.web import server
from harness.web.views import decode_pixels, encode_data_url, render_layers

DEFAULT_PORT = 8281
GRID_SIZE = 10  # the number of columns, and the maximum number of rows on a page
MAX_SAMPLE_PIXELS = 280  # the selected sample is upscaled by an integer factor, up to this size
MAX_LATENT_OFFSET = 9
PROBABILISTIC_LOSSES = ("non-saturating", "minimax")  # which train sigmoid(logit) as a probability
LAYER_DESCRIPTIONS = {
    "g_fully_connected1": "Fully connected: each pixel is one unit, with a weight for every input.",
    "g_fully_connected2": "Fully connected, and reshaped into coarse feature maps.",
    "g_deconv2d3": "A transposed convolution doubles the size of the feature maps.",
    "g_deconv2d4": "Another doubles it again, into the channels of the image.",
}


def create_app(generator: Generator) -> Flask:
    """Creates the app that serves the page for `generator`."""
    app = server.create_app(Path(__file__).parent / "page", generator.weights, DEFAULT_PORT)
    run = generator.run
    class_names = generator.class_names
    # An unconditional generator has no classes. It gets one page of rows, and a `y` of width 0.
    row_count = len(class_names) or GRID_SIZE
    one_hot = np.eye(row_count, len(class_names))
    is_score_probability = run.config.settings["loss"] in PROBABILISTIC_LOSSES
    saved_grids = list_saved_grids(run)
    image_shape = run.config.preprocessing.image_shape
    image_size = image_shape[0]

    def get_rows() -> List[int]:
        """The class index of each row on the requested `page`."""
        start = GRID_SIZE * _parse_number("page", int, 0, (row_count - 1) // GRID_SIZE)
        return list(range(row_count))[start : start + GRID_SIZE]

    def sample_grid_inputs() -> Tuple[np.ndarray, np.ndarray]:
        """`z` and `y` for each cell, row by row. They match `dcgan sample` with the same `seed`."""
        random = np.random.RandomState(_parse_seed())
        z = sample_latents(random, GRID_SIZE * row_count, generator.z_dim)
        z_by_row = z.reshape(GRID_SIZE, row_count, -1).swapaxes(0, 1)
        rows = get_rows()
        return np.concatenate(z_by_row[rows]), one_hot[rows].repeat(GRID_SIZE, axis=0)

    def score_image(image: np.ndarray) -> dict:
        """The discriminator score of a uint8 image for each class. Without classes it has one."""
        y = one_hot if class_names else one_hot[:1]
        try:
            logits = generator.compute_discriminator_logits(np.stack([image] * len(y)), y)
        except UserError as error:  # the run stores no discriminator
            return {"scores": [], "score_error": str(error)}
        scores = expit(logits) if is_score_probability else logits
        return {"scores": scores.tolist()}

    score_image(generator.sample(count=1)[0])  # warm-up: the first call builds a session

    @app.get("/run")
    def get_run() -> dict:
        """The data that the page needs once, when it loads."""
        return {
            "name": f"{run}, at step {generator.step:,}"
            if generator.step < run.steps
            else str(run),
            "directory_name": run.path.resolve().name,
            "is_score_probability": is_score_probability,
            "class_names": class_names,
            "image_shape": image_shape,
            "grid_size": GRID_SIZE,
            "steps": list(saved_grids),
        }

    @app.get("/grid")
    def get_grid() -> dict:
        """The samples for `seed` and `page`."""
        images = generator.generate(*sample_grid_inputs())
        return {"rows": get_rows(), "image": encode_data_url(make_grid(images, GRID_SIZE))}

    @app.get("/sample")
    def get_sample() -> dict:
        """One `cell` of the grid, with its activations and discriminator scores.

        `dx` and `dy` move its latent vector along two random directions. `blend`, from 0 to 1,
        interpolates its label to the class index `towards`.
        """
        grid_z, grid_y = sample_grid_inputs()
        cell = _parse_number("cell", int, 0, len(grid_z) - 1)
        random = np.random.RandomState([_parse_seed(), cell])
        directions = sample_latents(random, 2, generator.z_dim)
        dx = _parse_number("dx", float, -MAX_LATENT_OFFSET, MAX_LATENT_OFFSET)
        dy = _parse_number("dy", float, -MAX_LATENT_OFFSET, MAX_LATENT_OFFSET)
        # The division keeps the variance of z equal to that of the prior.
        z = (grid_z[[cell]] + np.dot([dx, dy], directions)) / np.linalg.norm([1, dx, dy])

        blend = _parse_number("blend", float, 0, 1)
        target_class = _parse_number("towards", int, 0, row_count - 1)
        y = (1 - blend) * grid_y[[cell]] + blend * one_hot[target_class]
        (image,) = generator.generate(z, y)
        scale = MAX_SAMPLE_PIXELS // image_size
        return {
            "image": encode_data_url(image.repeat(scale, 0).repeat(scale, 1)),
            "layers": render_layers(generator.layers(z, y), LAYER_DESCRIPTIONS),
            **score_image(image),
        }

    @app.get("/training")
    def get_saved_grid() -> dict:
        """The rows of `page` in the grid that training saved at `step`."""
        step = _parse_number("step", int, 0, run.steps)
        path = saved_grids.get(step)
        if path is None or path.is_symlink() or not path.is_file():
            abort(404, f"The run has no saved grid for step {step}.")
        pixels = decode_pixels(path.read_bytes(), "RGB", path)  # a grayscale run's file is RGB too
        rows = get_rows()
        # With many classes, each pixel row of the file holds several class rows side by side.
        row_shape = (image_size, GRID_SIZE * image_size, 3)
        try:
            blocks = pixels.reshape(len(pixels) // image_size, image_size, -1, *row_shape[1:])
            row_images = blocks.swapaxes(1, 2).reshape(-1, *row_shape)[rows]
        except (ValueError, IndexError):
            abort(400, f"{path} has shape {pixels.shape}; expected {row_count} rows of {row_shape}")
        return {"rows": rows, "image": encode_data_url(np.concatenate(row_images))}

    return app


def _parse_seed() -> int:
    return _parse_number("seed", int, 0, 2**32 - 1)


def _parse_number(name: str, number_type: Any, minimum: float, maximum: float) -> Any:
    """Returns the query parameter `name`, or 0 if absent. An invalid value gets status 400."""
    text = request.args.get(name, "0")
    try:
        value = number_type(text)
    except ValueError:
        value = math.nan
    if not minimum <= value <= maximum:
        abort(400, f"{name} is {text!r}; expected a number from {minimum} to {maximum}")
    return value
