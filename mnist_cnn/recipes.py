"""The classifier's hyperparameters. Each field of `Recipe` is also a flag of train_cnn.py."""

from dataclasses import dataclass, replace
from typing import Dict

from harness import cli
from harness.data.dataset import Dataset
from harness.errors import UserError
from harness.training.recipe import AUTO, BaseRecipe, define_setting

DIGITS = list("0123456789")


@dataclass(frozen=True)
class Recipe(BaseRecipe):
    init_mean: float = define_setting(
        0.0, "the initial weights' mean; the post's 1 fails to learn", initialization=True
    )
    init_stddev: float = define_setting(
        0.1, "the initial weights' standard deviation", cli.parse_positive, initialization=True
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
        "the strength of random affine transforms; auto is 1.15 for handwriting, and otherwise 0.2",
        cli.make_float_parser(0, 10),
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

    def resolve(self, dataset: Dataset, from_mnist: bool) -> "Recipe":
        if self.synthetic_digit_ratio not in (0, AUTO) and dataset.class_names != DIGITS:
            raise UserError("--synthetic-digit-ratio needs data with the classes 0 to 9")
        recipe = super().resolve(dataset, from_mnist)
        return recipe.replace_auto(
            affine_strength=1.15 if dataset.preprocessing.kind == "strokes" else 0.2,
            synthetic_digit_ratio=12 / 128 if from_mnist and dataset.class_names == DIGITS else 0.0,
            outlier_ratio=12 / 128 if from_mnist else 0.0,
        )

    def find_unused_settings(self, is_oversampled: bool) -> Dict[str, str]:
        unused = super().find_unused_settings(is_oversampled)
        if not self.affine_strength:
            unused["affine_decay_fraction"] = "with --affine-strength 0"
        if not is_oversampled:
            unused["logit_adjustment"] = "unless a class is oversampled"
        return unused


RECIPES = {
    "tuned": Recipe(
        epochs=5,
        min_steps=400,
        batch_size=128,
        repeat_rare_classes=True,
        learning_rate=4e-3,
        warmup_fraction=0.15,
        decay_fraction=0.85,
        adam_beta2=0.99,
        init_mean=0.0,
        init_stddev=0.05,
        keep_prob=0.9,
        label_smoothing=0.1,
        logit_adjustment=0.5,
        affine_strength=AUTO,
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
        init_mean=0.0,
        init_stddev=0.1,
        keep_prob=0.5,
    ),
}
# The default with --init-from: a short run at a low learning rate.
RECIPES["fine-tune"] = replace(
    RECIPES["tuned"], epochs=1, min_steps=300, batch_size=64, learning_rate=3e-4
)
