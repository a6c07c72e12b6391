"""How a data set's images are preprocessed. A run stores this, and applies it to new images."""

from dataclasses import dataclass
from typing import Optional, Tuple, Union

from harness.imaging.pixels import get_array_shape

ImageShape = Tuple[int, int, int]  # height, width and channels

IMAGE_KINDS = ("strokes", "plain")
MNIST_SHAPE = (28, 28, 1)
MNIST_BOX_SIZE = 20  # pixels


@dataclass(frozen=True)
class PreprocessingOptions:
    """The flags that determine the preprocessing of a new run. None is inferred from the data."""

    pictures: Optional[str] = None
    split_characters: bool = False
    image_size: Optional[int] = None
    channels: Optional[int] = None


@dataclass(frozen=True)
class PreprocessingConfig:
    """Each field is a key of config.json. Its default applies to a run stored without it."""

    kind: str  # "strokes" for handwriting on a uniform background, or "plain" for other images
    box_size: int = MNIST_BOX_SIZE  # a character is scaled to fit a square of this many pixels
    multi_component: bool = False  # whether a class has several components, like 川, = and i
    # Which off-center 28×28 images on black are centered: "files", "all" or "none".
    centering: str = "files"
    dark_background: bool = False  # whether "plain" images on a light background are inverted
    # Whether each character in an image file is an example. Only upgraded runs have "auto", which
    # splits the files that look like sheets.
    split_characters: Union[bool, str] = False
    image_size: int = 28
    channels: int = 1
    center_crop: bool = False  # whether "plain" images are cropped to a square, or else stretched
    # The gray level behind transparent pixels. None selects black or white for each image.
    background_level: Optional[int] = None
    white_level: int = 255  # the pixel value of white, such as 16 in scikit-learn's digits
    # Whether data is found as before format 6: no validation split is read, `test/` beside the
    # classes is a class, and a PNG with a wrong checksum on its metadata is skipped.
    legacy_loading: bool = True

    @property
    def image_shape(self) -> ImageShape:
        return self.image_size, self.image_size, self.channels

    @property
    def array_shape(self) -> Tuple[int, ...]:
        """The shape of one preprocessed array. Grayscale has no channel axis."""
        return get_array_shape(self.image_shape)

    @property
    def pillow_mode(self) -> str:
        return "L" if self.channels == 1 else "RGB"

    @property
    def decodes_to_grayscale(self) -> bool:
        """Whether preprocessing starts from the result of `decoding.decode_grayscale`."""
        return self.channels == 1 and self.background_level is None


MNIST_PREPROCESSING = PreprocessingConfig("strokes", legacy_loading=False)
