"""A script's description of its network, and the run that the harness prepares from it."""

from dataclasses import dataclass, field
from functools import partial
from typing import Any, Callable, Dict, Generic, Mapping, Type

import numpy as np

from harness.data.dataset import Dataset
from harness.preprocessing.config import ImageShape
from harness.runs.checkpoints import Weights
from harness.runs.config import Config
from harness.runs.directory import Run
from harness.runs.loading import TrainedNetwork
from harness.runs.serialized_graph import SerializedGraph, Signature, serialize_graph
from harness.runs.source import Source
from harness.training.input_pipeline import InputPipeline
from harness.training.model_checks import reject_keras_layers
from harness.training.recipe import RecipeT
from harness.training.run_options import RunOptions


@dataclass(frozen=True)
class Network(Generic[RecipeT]):
    name: str  # stored in each run, and the prefix of its default directory
    recipes: Mapping[str, RecipeT]
    # Builds the inference graph for a recipe, a class count and an image shape.
    build_signature: Callable[[RecipeT, int, ImageShape], Signature]
    source: Source  # read at import, so that a later edit is not stored as the code that ran
    trained_class: Type[TrainedNetwork]
    write_report: Callable[[Any, Dataset], None]  # for an instance of that; it finishes the run
    print_results: Callable[[Run], None]
    options_class: Type[RunOptions] = RunOptions

    def serialize_graph(self, recipe: RecipeT, config: Config) -> SerializedGraph:
        image_shape = config.preprocessing.image_shape
        build = partial(self.build_signature, recipe, len(config.class_names), image_shape)
        return serialize_graph(reject_keras_layers()(build), not config.runtime.get("plain_ops"))


@dataclass(frozen=True)
class TrainingRun(Generic[RecipeT]):
    """A run with everything that training it needs."""

    stored: Run
    recipe: RecipeT
    dataset: Dataset
    graph: SerializedGraph  # for inference
    pretrained_weights: Weights = field(default_factory=dict)
    retained_examples: Dict[str, np.ndarray] = field(default_factory=dict)  # to be stored

    @property
    def seed(self) -> int:
        return self.stored.config.settings["seed"]

    def create_inputs(self) -> InputPipeline:
        offsets = self.stored.config.seed_offsets
        return InputPipeline(self.dataset.train, self.recipe, self.seed, offsets)
