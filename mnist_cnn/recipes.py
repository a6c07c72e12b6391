"""The classifier's hyperparameters. Each field of `Recipe` is also a flag of train_cnn.py."""

from dataclasses import dataclass, replace
from typing import Any, Dict

import numpy as np

from harness import cli
from harness.data.dataset import Dataset
from harness.errors import UserError
from harness.preprocessing.config import MNIST_SHAPE
from harness.training.input_pipeline import compute_oversampling_factors
from harness.training.recipe import AUTO, BaseRecipe, define_setting

DIGITS = list("0123456789")


@dataclass(frozen=True)
class Recipe(BaseRecipe):
    """In the help, photos are images of any shape other than MNIST's."""

    validation_fraction: float = define_setting(
        0.0,
        "the fraction of each class that is held out, unless the data has its own val split",
        cli.make_float_parser(0, 0.9),
    )
    center_inputs: bool = define_setting(
        False, "map pixels from [0, 1] to [-2, 2]; auto is on for photos", inherited=True
    )
    init_mean: float = define_setting(
        0.0, "the initial weights' mean; the post's 1 fails to learn", initialization=True
    )
    init_stddev: float = define_setting(
        0.1,
        "the initial weights' standard deviation; auto is 0.025 for photos, and otherwise 0.05",
        cli.parse_positive,
        initialization=True,
    )
    keep_prob: float = define_setting(
        1.0, "the probability that dropout keeps a unit", cli.make_float_parser(0, 1, above=True)
    )
    label_smoothing: float = define_setting(
        0.0, "the fraction of each target that is spread over all classes", cli.parse_fraction
    )
    logit_adjustment: float = define_setting(
        0.0,
        "an oversampled class's margin, as a multiple of the log of its oversampling factor",
        cli.make_float_parser(0, 10),
    )
    affine_strength: float = define_setting(
        0.0,
        "the strength of random affine transforms; auto is 1.15 for handwriting and photos, or 0.2",
        cli.make_float_parser(0, 10),
    )
    reflect_borders: bool = define_setting(
        False, "those transforms mirror the image at its border; auto is on for photos"
    )
    affine_decay_fraction: float = define_setting(
        0.0, "the fraction of the run over which that strength anneals to 0", cli.parse_fraction
    )
    synthetic_digit_ratio: float = define_setting(
        0.0, "synthetic digits per real image; auto is 12/128 for MNIST", cli.parse_fraction
    )
    outlier_ratio: float = define_setting(
        0.0, "synthetic non-digits per real image; auto is 12/128 for MNIST", cli.parse_fraction
    )

    def scale_inputs(self, x: Any) -> Any:
        """Pixels in [0, 1] as the network gets them. A photo's then have a variance of about 1."""
        return (x - 0.5) * 4 if self.center_inputs else x

    def prepare_dataset(self, dataset: Dataset) -> Dataset:
        """Holds out the validation split, which is the same for every seed."""
        if not self.validation_fraction:
            return replace(dataset, val=None)
        is_held_out = self._select_validation_examples(dataset)
        if not is_held_out.any():
            return dataset
        train = dataset.train
        return replace(dataset, train=train.select(~is_held_out), val=train.select(is_held_out))

    def _select_validation_examples(self, dataset: Dataset) -> np.ndarray:
        fraction = 0 if dataset.val else self.validation_fraction
        # The epsilon keeps a product such as 100 * 0.29 from being rounded down.
        return dataset.train.mask_classes(lambda size: int(size * fraction + 1e-9))

    def resolve(self, dataset: Dataset, from_mnist: bool) -> "Recipe":
        if self.synthetic_digit_ratio not in (0, AUTO) and dataset.class_names != DIGITS:
            raise UserError("--synthetic-digit-ratio needs data with the classes 0 to 9")
        is_photo = dataset.preprocessing.image_shape != MNIST_SHAPE
        if is_photo and {self.synthetic_digit_ratio, self.outlier_ratio} - {0, AUTO}:
            raise UserError(
                "--synthetic-digit-ratio and --outlier-ratio need 28×28 grayscale images"
            )
        from_mnist = from_mnist and not is_photo
        recipe = super().resolve(dataset, from_mnist)
        return recipe.replace_auto(
            learning_rate=2e-3 if is_photo else 4e-3,
            init_stddev=0.025 if is_photo else 0.05,
            center_inputs=is_photo,
            reflect_borders=is_photo,
            affine_strength=1.15 if is_photo or dataset.preprocessing.kind == "strokes" else 0.2,
            synthetic_digit_ratio=12 / 128 if from_mnist and dataset.class_names == DIGITS else 0.0,
            outlier_ratio=12 / 128 if from_mnist else 0.0,
        )

    def find_unused_settings(self, dataset: Dataset) -> Dict[str, str]:
        unused = super().find_unused_settings(dataset)
        if not self.affine_strength:
            unused["affine_decay_fraction"] = unused["reflect_borders"] = "with --affine-strength 0"
        if not self.repeat_rare_classes or compute_oversampling_factors(dataset.train).max() == 1:
            unused["logit_adjustment"] = "unless a class is oversampled"
        if not self._select_validation_examples(dataset).any():
            unused["validation_fraction"] = "if the data has a val split, or too few images"
        return unused


RECIPES = {
    "tuned": Recipe(
        epochs=5,
        min_steps=400,
        batch_size=128,
        repeat_rare_classes=True,
        learning_rate=AUTO,
        warmup_fraction=0.15,
        decay_fraction=0.85,
        adam_beta2=0.99,
        validation_fraction=1 / 12,
        center_inputs=AUTO,
        init_mean=0.0,
        init_stddev=AUTO,
        keep_prob=0.9,
        label_smoothing=0.1,
        logit_adjustment=0.5,
        affine_strength=AUTO,
        reflect_borders=AUTO,
        affine_decay_fraction=0.5,
        synthetic_digit_ratio=AUTO,
        outlier_ratio=AUTO,
    ),
    # TensorFlow's tutorial "Deep MNIST for Experts": 20,000 steps, whatever the data.
    "original": Recipe(
        min_steps=20_000,
        batch_size=50,
        learning_rate=1e-4,
        adam_beta2=0.999,
        validation_fraction=1 / 12,  # the 5,000 images that `input_data` holds out
        init_mean=0.0,
        init_stddev=0.1,
        keep_prob=0.5,
    ),
}
# The default with --init-from: a short run at a low learning rate.
RECIPES["fine-tune"] = replace(
    RECIPES["tuned"],
    epochs=1,
    min_steps=300,
    batch_size=64,
    learning_rate=3e-4,
    validation_fraction=0.0,
)
