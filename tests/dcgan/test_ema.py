from unittest.mock import Mock

import numpy as np
import pytest

import train_dcgan
from dcgan import metrics, quality
from dcgan.ema import GeneratorEma
from dcgan.inference import sample_latents
from dcgan.recipes import Recipe
from harness.runs.datasets import load_run_dataset
from harness.tensorflow import tf
from harness.training.input_pipeline import InputPipeline


def test_update_has_the_recipes_time_constant(session, mnist):
    weight = tf.Variable([2.0], name="g_weight", use_resource=True)
    recipe = Recipe(steps=1000, ema_fraction=0.1)
    run = Mock(recipe=recipe, graph=Mock(optimized=tf.GraphDef()))
    ema = GeneratorEma(run, InputPipeline(mnist.train.sample(200), recipe, seed=0))
    session.run(tf.global_variables_initializer())
    ema.update(session, 0)
    weight.load([3], session)
    ema.update(session, 400)  # ten steps, with a time constant of forty
    ema.update(session, 401)  # is not due
    assert session.run(tf.global_variables("average/g_weight")) == [2.25]


@pytest.mark.parametrize("ema_fraction", [0, 1])
def test_logged_distance_is_the_saved_generators(tmp_path, small_set, tiny_models, ema_fraction):
    generator = train_dcgan.train(data=small_set, steps=30, ema_fraction=ema_fraction, out=tmp_path)
    real = load_run_dataset(generator.run).train.sample(300)
    count = len(real) // 2
    z = sample_latents(np.random.RandomState(0), count, 100)
    samples = generator.generate(z, np.eye(10)[real.labels[:count]])
    features = map(quality.build_feature_extractor((28, 28, 1)), [samples, real.images[count:]])
    logged = generator.run.read_results()["quality"]["frechet_distance"]["generated"]
    assert logged == pytest.approx(metrics.compute_frechet_distance(*features), rel=1e-3)
