"""The GAN's hyperparameters. Each field of `Recipe` is also a flag of train_dcgan.py."""

from dataclasses import dataclass, replace
from typing import Any, Callable, Dict

import numpy as np

from dcgan.losses import LOSSES
from dcgan.model import BATCH_SIZE, Z_DIM, get_output_range
from harness import cli
from harness.data.dataset import UNLABELED_CLASS_NAME, Dataset
from harness.errors import UserError
from harness.training.recipe import AUTO, MAX_BATCH_SIZE, BaseRecipe, define_setting
from harness.training.run_options import RunOptions
from ops import batch_norm_layer, layer_norm

# With fewer images than these, in all or in one class, the discriminator memorizes them. One rare
# class is enough, because through batch norm its images identify a whole batch as real.
MIN_DATASET_SIZE = 2000
MIN_CLASS_SIZE = 200
NORMS: Dict[str, Callable] = {
    "batch": batch_norm_layer,
    "layer": layer_norm,
    "none": lambda value, name: value,
}


@dataclass(frozen=True)
class GanRunOptions(RunOptions):
    sample_every: int = define_setting(
        "100, and fewer early on", "steps between sample grids", cli.parse_count, runtime=True
    )


@dataclass(frozen=True)
class Recipe(BaseRecipe):
    supports_single_class = True

    # The discriminator's batch norm needs at least two images.
    batch_size: int = define_setting(
        BATCH_SIZE, "images per batch", cli.make_integer_parser(2, MAX_BATCH_SIZE)
    )
    adam_beta1: float = define_setting(
        0.9, "Adam's beta1; auto is 0 for wasserstein, and otherwise 0.5", cli.parse_decay_rate
    )
    unconditional: bool = define_setting(
        False, "use no labels; the generator then ends in tanh", inherited=True, fixed=True
    )
    z_dim: int = define_setting(
        Z_DIM, "the latent vector's length", cli.make_integer_parser(1, 10_000), inherited=True
    )
    loss: str = define_setting(
        "non-saturating",
        f"the adversarial loss: {', '.join(LOSSES)}",
        cli.make_choice_parser(LOSSES),
        inherited=True,
    )
    gradient_penalty: float = define_setting(
        AUTO,
        "the weight of WGAN-GP's gradient penalty; auto is 10 for wasserstein, and otherwise 0",
        cli.parse_non_negative,
        inherited=True,
        depends_on=["loss"],
    )
    discriminator_norm: str = define_setting(
        AUTO,
        f"{', '.join(NORMS)}; auto is layer under a gradient penalty, and otherwise batch",
        cli.make_choice_parser(NORMS),
        inherited=True,
        depends_on=["loss", "gradient_penalty"],
    )
    wrong_labels: float = define_setting(
        0.0,
        "the loss weight of real images with mismatched labels; auto is 1 if there are labels",
        cli.parse_non_negative,
    )
    discriminator_updates: int = define_setting(
        1,
        "discriminator updates per step, each on a new real batch",
        cli.make_integer_parser(1, 10),
    )
    generator_updates: int = define_setting(
        1, "generator updates per step, all on the same z", cli.make_integer_parser(1, 10)
    )
    discriminator_lr_multiplier: float = define_setting(
        1.0, "the discriminator's learning rate over the generator's (TTUR)", cli.parse_non_negative
    )
    init_scale: float = define_setting(
        1.0,
        "scales the initial weights of the hidden layers, except d_conv2d1",
        cli.parse_positive,
        initialization=True,
    )
    image_channel_init_scale: float = define_setting(
        1.0,
        "scales d_conv2d1's initial weights for the image; auto is 5 for color, or else 10",
        cli.parse_positive,
        initialization=True,
    )
    output_init_scale: float = define_setting(
        1.0,
        "scales the initial image, through g_bn3's gamma; auto is 0.1 before tanh, and otherwise 1",
        cli.parse_positive,
        initialization=True,
    )
    max_translation: int = define_setting(
        0,
        "the largest random translation in pixels (DiffAugment); auto is 2 for a small data set",
        cli.make_integer_parser(0, 9),
    )
    ema_fraction: float = define_setting(
        0.0,
        "the time constant of the generator's weight EMA, as a fraction of the steps so far",
        cli.parse_fraction,
    )

    @property
    def uses_labels(self) -> bool:
        return not self.unconditional

    @property
    def batches_per_step(self) -> int:
        return self.discriminator_updates

    def select_labels(self, y: Any) -> Any:
        """The one-hot labels `y` as the networks get them: with width 0 if unconditional."""
        return y[:, :0] if self.unconditional else y

    def prepare_dataset(self, dataset: Dataset) -> Dataset:
        """Removes the labels for an unconditional model, so that they affect nothing."""
        train = dataset.train
        if self.unconditional:
            train = replace(train, labels=0 * train.labels, class_names=[UNLABELED_CLASS_NAME])
        return replace(dataset, train=train, val=None)

    def find_unused_settings(self, dataset: Dataset) -> Dict[str, str]:
        unused = super().find_unused_settings(dataset)
        if self.unconditional:
            unused["repeat_rare_classes"] = "with --unconditional"
        return unused

    def resolve(self, dataset: Dataset, from_mnist: bool) -> "Recipe":
        class_sizes = np.bincount(dataset.train.labels)
        is_small = class_sizes.sum() < MIN_DATASET_SIZE or class_sizes.min() < MIN_CLASS_SIZE
        has_labels = len(class_sizes) > 1 and not self.unconditional
        channels = dataset.preprocessing.channels
        ends_in_tanh = get_output_range(self.select_labels(np.eye(1)), channels) == (-1, 1)
        recipe = self.replace_auto(
            image_channel_init_scale=5.0 if channels > 1 else 10.0,
            wrong_labels=float(has_labels),
            adam_beta1=0.0 if self.loss == "wasserstein" else 0.5,  # with momentum, WGAN oscillates
            gradient_penalty=10.0 if self.loss == "wasserstein" else 0.0,
            output_init_scale=0.1 if ends_in_tanh else 1.0,
            max_translation=2 if is_small else 0,
        )
        # Batch norm would make each image's gradient depend on the others (Gulrajani et al., 2017).
        recipe = recipe.replace_auto(
            discriminator_norm="layer" if recipe.gradient_penalty else "batch"
        )
        if recipe.wrong_labels and not has_labels:
            raise UserError("--wrong-labels needs a conditional model and at least two classes")
        return BaseRecipe.resolve(recipe, dataset, from_mnist)


RECIPES = {
    "tuned": Recipe(
        epochs=10,
        min_steps=1500,
        repeat_rare_classes=True,
        learning_rate=2e-3,
        decay_fraction=0.5,
        adam_beta1=AUTO,
        adam_beta2=0.99,
        wrong_labels=AUTO,
        discriminator_updates=2,
        generator_updates=1,
        discriminator_lr_multiplier=2.0,
        init_scale=4.0,
        image_channel_init_scale=AUTO,
        output_init_scale=AUTO,
        max_translation=AUTO,
        ema_fraction=0.1,
    ),
    # The post's series, and carpedm20/DCGAN-tensorflow.
    "original": Recipe(
        epochs=25,
        min_steps=1500,
        learning_rate=2e-4,
        adam_beta1=0.5,
        adam_beta2=0.999,
        discriminator_updates=1,
        generator_updates=2,
    ),
}
# The default with --init-from: a short run at a low learning rate.
RECIPES["fine-tune"] = replace(
    RECIPES["tuned"], epochs=2, min_steps=500, learning_rate=4e-4, warmup_fraction=0.1
)
