"""A run's config.json. Each field is a key, so renaming one needs an upgrade in harness/compat/."""

from dataclasses import asdict, dataclass, field
from typing import Any, Dict, List, Optional

from harness.compat import FORMAT
from harness.preprocessing.config import PreprocessingConfig

Settings = Dict[str, Any]  # by flag name, with underscores


@dataclass(frozen=True)
class DataSource:
    path: Optional[str]  # None for the built-in MNIST
    fingerprint: str
    test_fingerprint: str  # of the test split alone
    from_mnist: bool  # the built-in MNIST, or digits on which an MNIST run is fine-tuned
    is_reproducible: bool = True  # whether this release computes the same fingerprint


@dataclass(frozen=True)
class Config:
    network: str  # "cnn" or "dcgan"
    settings: Settings  # the recipe's name, the seed, any source run, and every hyperparameter
    overrides: List[str]  # the names of the settings that did not come from the recipe
    runtime: Settings  # the device, and the options that may change when the run resumes
    class_names: List[str]
    data: DataSource
    preprocessing: PreprocessingConfig
    versions: Dict[str, str]
    # The four fields below differ from their defaults only in a run of a legacy format.
    replaced_recipe: Optional[Dict[str, Any]] = None  # its settings and its last checkpoint
    optional_variables: Optional[str] = None  # a regex for the names that a checkpoint may lack
    seed_offsets: Dict[str, int] = field(default_factory=dict)  # see `InputPipeline.get_seed`
    has_graph: bool = True  # whether the run has a network/ directory

    def to_json(self) -> Dict[str, Any]:
        fields = asdict(self)
        del fields["has_graph"], fields["data"]["is_reproducible"]  # both hold once it is written
        return {"format": FORMAT, **fields}

    @classmethod
    def from_json(cls, fields: Dict[str, Any]) -> "Config":
        """Raises KeyError or TypeError if `fields`, in the current format, lacks a key."""
        values = {name: fields[name] for name in cls.__annotations__ if name in fields}
        values["data"] = DataSource(**fields["data"])
        values["preprocessing"] = PreprocessingConfig(**fields["preprocessing"])
        return cls(**values)
