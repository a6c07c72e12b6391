"""The hyperparameters that both networks have: the run's length, its batches and its optimizer."""

import math
from dataclasses import asdict, dataclass, field, replace
from typing import Any, Callable, ClassVar, Dict, Optional, Type, TypeVar

from harness import cli
from harness.data.dataset import Dataset
from harness.errors import UserError
from harness.runs.config import Settings

MAX_BATCH_SIZE = 1024
OPTIMIZERS = ("adam", "sgd", "rmsprop")
AUTO: Any = "auto"  # a value that `resolve` replaces by one that depends on the data
RecipeT = TypeVar("RecipeT", bound="BaseRecipe")


def define_setting(
    default: Any, help: str, parse: Optional[Callable[[str], Any]] = None, **metadata: Any
) -> Any:
    """A dataclass field that is also a flag. `parse` converts and validates the flag's text.

    Args:
        short_name: another name of the flag.
        initialization: whether the setting affects only the random initial weights.
        inherited: whether --init-from takes the source run's value, unless a flag changes this
            setting or one of those in `depends_on`.
        fixed: whether --init-from rejects another value, which the weights would not fit.
    """
    return field(default=default, metadata={"help": help, "parse": parse, **metadata})


@dataclass(frozen=True)
class BaseRecipe:
    """A field's default disables its feature, so a run stored without that field still resumes."""

    supports_single_class: ClassVar[bool] = False

    epochs: float = define_setting(0.0, "the length, in passes over the data", cli.parse_positive)
    min_steps: int = define_setting(1, "the minimum length, for small data sets", cli.parse_count)
    steps: int = define_setting(AUTO, "the exact length, instead of --epochs", cli.parse_count)
    batch_size: int = define_setting(
        64, "images per batch", cli.make_integer_parser(1, MAX_BATCH_SIZE)
    )
    repeat_rare_classes: bool = define_setting(
        False, "oversample the classes that have less than half the mean class size"
    )
    horizontal_flip: bool = define_setting(
        False, "mirror a random half of the training images; for photos, and not for characters"
    )
    optimizer: str = define_setting(
        "adam", ", ".join(OPTIMIZERS), cli.make_choice_parser(OPTIMIZERS)
    )
    learning_rate: float = define_setting(
        1e-3,
        "the peak learning rate; auto, where it is the default, depends on the data",
        cli.parse_positive,
        short_name="lr",
    )
    warmup_fraction: float = define_setting(
        0.0, "the fraction of the run with linear learning rate warmup", cli.parse_fraction
    )
    decay_fraction: float = define_setting(
        0.0, "the fraction of the run with linear learning rate decay to 0", cli.parse_fraction
    )
    adam_beta1: float = define_setting(
        0.9, "Adam's beta1, the decay rate of the first-moment estimate", cli.parse_decay_rate
    )
    adam_beta2: float = define_setting(
        0.999, "Adam's beta2, the decay rate of the second-moment estimate", cli.parse_decay_rate
    )
    momentum: float = define_setting(0.9, "the momentum of sgd", cli.parse_decay_rate)
    weight_decay: float = define_setting(
        0.0,
        "decoupled weight decay: each update shrinks the kernels by this times the learning rate",
        cli.parse_non_negative,
    )

    @property
    def uses_labels(self) -> bool:
        return True

    @property
    def batches_per_step(self) -> int:
        return 1

    def prepare_dataset(self, dataset: Dataset) -> Dataset:
        """`dataset` as this recipe trains on it. It must not depend on an AUTO setting."""
        return dataset

    def resolve(self: RecipeT, dataset: Dataset, from_mnist: bool) -> RecipeT:
        """A copy with a value for each AUTO setting. See `DataSource` for `from_mnist`."""
        images_per_step = self.batch_size * self.batches_per_step
        epoch_steps = math.ceil(self.epochs * len(dataset.train) / images_per_step)
        return self.replace_auto(steps=max(self.min_steps, epoch_steps))

    def find_unused_settings(self, dataset: Dataset) -> Dict[str, str]:
        """The settings that have no effect in this resolved recipe, each with the reason."""
        optimizers = {"adam_beta1": "adam", "adam_beta2": "adam", "momentum": "sgd"}
        names = [name for name, optimizer in optimizers.items() if optimizer != self.optimizer]
        return dict.fromkeys(names, f"with --optimizer {self.optimizer}")

    def replace_auto(self: RecipeT, **values: Any) -> RecipeT:
        """A copy with `values` for those settings that are AUTO."""
        names = [name for name in values if getattr(self, name) == AUTO]
        return replace(self, **{name: values[name] for name in names})

    def to_json(self) -> Settings:
        """The settings by flag name. Once resolved, `steps` is the only length."""
        settings = asdict(self)
        del settings["epochs"], settings["min_steps"]
        return settings

    @classmethod
    def from_json(cls: Type[RecipeT], settings: Settings) -> RecipeT:
        """Raises UserError for a setting that is not a field, rather than train without it."""
        for name in settings.keys() - asdict(cls()).keys():
            raise UserError(
                f"the run has the setting {name}, which Recipe does not have; "
                "restore that field, or pass another --out"
            )
        return cls(**settings)
