"""The benchmark's tasks in TensorFlow: the project's own graphs, with or without rewrites."""

import itertools
from dataclasses import replace
from pathlib import Path
from typing import Any, Callable

import numpy as np

import dcgan
import mnist_cnn
import train_cnn
import train_dcgan
from harness import fast_ops
from harness.data.dataset import Dataset, load_dataset
from harness.preprocessing.config import PreprocessingConfig
from harness.runs.directory import read_run
from harness.tensorflow import tf
from harness.training.input_pipeline import InputPipeline

COLOR_IMAGE_COUNT = 20_000


def build_task(task: str, batch_size: int, run: str, fast: bool) -> Callable[[], object]:
    """Returns a function that runs `task` once. An inference task loads the directory `run`."""
    fast_ops.configure_allocator()
    dataset = load_dataset()
    if task == "classify":
        classifier = mnist_cnn.Classifier(read_run(Path(run)), fast)
        return lambda: classifier.predict(dataset.train.images[:batch_size])
    if task == "sample":
        generator = dcgan.Generator(read_run(Path(run)), fast)
        z = np.random.uniform(-1, 1, (batch_size, 100))
        y = np.eye(10)[dataset.train.labels[:batch_size]]
        return lambda: generator.generate(z, y)
    with tf.Graph().as_default(), fast_ops.enabled(fast):
        return _build_training_step(task, batch_size, dataset)


def _build_training_step(task: str, batch_size: int, dataset: Dataset) -> Callable[[], object]:
    network, name = task.split("-")
    script: Any = train_cnn if network == "cnn" else train_dcgan
    is_color = name == "color"
    if is_color:  # the time of a step does not depend on the pixels
        train = dataset.train.sample(COLOR_IMAGE_COUNT)
        train = replace(train, images=np.resize(train.images, (len(train), 32, 32, 3)))
        preprocessing = PreprocessingConfig("plain", image_size=32, channels=3)
        dataset = replace(dataset, train=train, preprocessing=preprocessing)
    recipe = replace(script.RECIPES["tuned" if is_color else name], batch_size=batch_size)
    recipe = recipe.resolve(dataset, from_mnist=not is_color)
    inputs = InputPipeline(dataset.train, recipe, seed=0)
    fetches = script.build_train_op(recipe, inputs)
    session = tf.Session(config=fast_ops.session_config())
    session.run(tf.global_variables_initializer())
    steps = itertools.count(1)
    return lambda: session.run(fetches, inputs.get_feed_dict(next(steps)))
