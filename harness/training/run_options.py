"""The flags of a training script that are not hyperparameters."""

from dataclasses import dataclass
from pathlib import Path

from harness import cli
from harness.preprocessing.config import IMAGE_KINDS
from harness.training.recipe import AUTO, define_setting

parse_image_size = cli.make_choice_parser([str(size) for size in range(8, 65, 4)])
parse_channels = cli.make_choice_parser(["1", "3"])


@dataclass(frozen=True)
class RunOptions:
    """Each default is the description in --help. A `runtime` option may change on resuming."""

    data: Path = define_setting("MNIST", "IDX, .npz or CSV files, or a directory of images", Path)
    pictures: str = define_setting(
        "inferred from the data",
        "preprocess images as handwriting (strokes), or only crop and resize them (plain)",
        cli.make_choice_parser(IMAGE_KINDS),
    )
    split_characters: bool = define_setting(
        False, "make each character in an image file an example, instead of the whole file"
    )
    image_size: int = define_setting(
        AUTO,
        "a multiple of 4 from 8 to 64; auto is 28 for handwriting and small images, or else 32",
        lambda text: int(parse_image_size(text)),
    )
    channels: int = define_setting(
        AUTO,
        "1 or 3; auto is 3 for plain images with color",
        lambda text: int(parse_channels(text)),
    )
    out: Path = define_setting(
        "the next free one under runs/", "the run directory; an unfinished run resumes", Path
    )
    recipe: str = define_setting("tuned, or fine-tune with --init-from", "the hyperparameter set")
    init_from: Path = define_setting("none", "a run whose weights to fine-tune", Path)
    keep_classes: bool = define_setting(
        "if --data has a subset of them", "with --init-from, keep the classes that --data lacks"
    )
    seed: int = define_setting(0, "the seed of every random number", cli.parse_seed)
    plain_ops: bool = define_setting(
        False, "train without the graph rewrites that speed it up", runtime=True
    )
