from dataclasses import replace

import pytest

import train_cnn
import train_dcgan
from harness.errors import UserError
from harness.training.recipe import BaseRecipe

RECIPE = BaseRecipe(
    epochs=2, min_steps=50, batch_size=10, learning_rate=4, warmup_fraction=0.2, decay_fraction=0.5
)
# These names are keys of config.json. Renaming one needs an upgrade in harness/compat/.
SHARED_KEYS = """steps batch_size repeat_rare_classes learning_rate warmup_fraction decay_fraction
adam_beta1 adam_beta2 optimizer momentum weight_decay horizontal_flip"""
CNN_KEYS = """init_mean init_stddev keep_prob label_smoothing logit_adjustment affine_strength
affine_decay_fraction synthetic_digit_ratio outlier_ratio validation_fraction center_inputs
reflect_borders"""
DCGAN_KEYS = """loss wrong_labels discriminator_updates generator_updates init_scale ema_fraction
discriminator_lr_multiplier image_channel_init_scale max_translation unconditional z_dim
gradient_penalty output_init_scale discriminator_norm"""


@pytest.mark.parametrize(("example_count", "expected"), [(1001, 201), (30, 50)])
def test_resolve_gives_at_least_min_steps(mnist, example_count, expected):
    dataset = replace(mnist, train=mnist.train.sample(example_count))
    assert RECIPE.resolve(dataset, from_mnist=False).steps == expected


@pytest.mark.parametrize(("script", "keys"), [(train_cnn, CNN_KEYS), (train_dcgan, DCGAN_KEYS)])
def test_to_json_keeps_the_released_keys(script, keys):
    assert script.RECIPES["tuned"].to_json().keys() >= {*SHARED_KEYS.split(), *keys.split()}


def test_from_json_rejects_an_unknown_setting():
    with pytest.raises(UserError, match="has the setting damping, which Recipe does not have"):
        BaseRecipe.from_json({"damping": 0.9})


@pytest.mark.parametrize(("updates", "expected"), [(1, 600), (3, 200)])
def test_epoch_is_one_pass_over_the_data(mnist, updates, expected):
    recipe = train_dcgan.Recipe(epochs=1, batch_size=100, discriminator_updates=updates)
    assert recipe.resolve(mnist, from_mnist=True).steps == expected
