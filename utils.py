"""The second post's `save_images`, and `load_data`."""

from pathlib import Path
from typing import Optional, Sequence, Tuple, Union

import imageio.v2 as imageio
import numpy as np

from harness.imaging.grids import make_grid
from harness.logs import logger

Split = Tuple[np.ndarray, np.ndarray]  # images and labels


def save_images(
    images: np.ndarray,
    size: Sequence[int],
    path: Union[str, Path],
    value_range: Optional[Tuple[float, float]] = None,
) -> None:
    """Writes `images` as an RGB grid of `size` (rows, columns), row by row; unused cells are black.

    `value_range` gives the values that become black and white. Without it they are the darkest
    and the brightest value in `images`.
    """
    imageio.imwrite(path, merge_images(images, size, value_range))


def merge_images(
    images: np.ndarray, size: Sequence[int], value_range: Optional[Tuple[float, float]] = None
) -> np.ndarray:
    """The uint8 grid that `save_images` writes, from `[N, h, w]` or `[N, h, w, 1 or 3]`."""
    images = np.asarray(images)
    rows, columns = size
    count, h, w = images.shape[:3]
    if count > rows * columns:
        raise ValueError(f"{count} images do not fit a grid of {rows} by {columns}")
    black, white = map(float, value_range or (images.min(), images.max()))
    scale = 255 / ((white - black) or 1)

    cells = np.zeros((rows * columns, h, w, 3), np.uint8)
    cells[:count] = np.rint((images.reshape(count, h, w, -1) - black) * scale).clip(0, 255)
    return make_grid(cells, columns)


def load_data(
    path: Union[str, Path, None] = None,
    split_characters: bool = False,
    pictures: Optional[str] = None,
    image_size: Optional[int] = None,
    channels: Optional[int] = None,
) -> Tuple[Split, Split]:
    """`(images, labels), (test_images, test_labels)` of MNIST, or of whatever `--data` takes.

    Images are uint8 `[N, size, size]`, or `[N, size, size, 3]` in color. A label is an index into
    the sorted class names, which are `harness.data.dataset.load_dataset(path).class_names`. Warns
    if a label differs from its name. The other arguments are the flags of the same names.
    """
    from harness.data import dataset  # `save_images` needs none of its imports
    from harness.preprocessing.config import PreprocessingOptions

    options = PreprocessingOptions(pictures, split_characters, image_size, channels)
    data = dataset.load_dataset(path, options, allow_single_class=True)
    if data.class_names == [dataset.UNLABELED_CLASS_NAME]:
        logger.warning(f"{path} has no labels, so every returned label is 0")
    elif any(name != str(label) for label, name in enumerate(data.class_names)):
        logger.warning(f"{path}: the labels are indices into class_names = {data.class_names}")
    return (data.train.images, data.train.labels), (data.test.images, data.test.labels)
