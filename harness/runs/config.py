"""A run's config.json. Its keys are written out here, because they are the run format."""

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
    # Only harness.compat sets the rest.
    replaced_recipe: Optional[Dict[str, Any]] = None  # its settings and its last checkpoint
    optional_variables: Optional[str] = None  # a regex for the names that a checkpoint may lack
    seed_offsets: Dict[str, int] = field(default_factory=dict)  # see `InputPipeline.get_seed`
    has_graph: bool = True  # whether the run has a network/ directory

    def to_json(self) -> Dict[str, Any]:
        return {
            "format": FORMAT,
            "network": self.network,
            "settings": self.settings,
            "overrides": self.overrides,
            "runtime": self.runtime,
            "class_names": self.class_names,
            "data": {
                "path": self.data.path,
                "fingerprint": self.data.fingerprint,
                "test_fingerprint": self.data.test_fingerprint,
                "from_mnist": self.data.from_mnist,
            },
            "preprocessing": asdict(self.preprocessing),
            "versions": self.versions,
            "replaced_recipe": self.replaced_recipe,
            "optional_variables": self.optional_variables,
            "seed_offsets": self.seed_offsets,
        }

    @classmethod
    def from_json(cls, fields: Dict[str, Any]) -> "Config":
        """Raises KeyError if `fields`, in the current format, lacks a key."""
        return cls(
            network=fields["network"],
            settings=fields["settings"],
            overrides=fields["overrides"],
            runtime=fields["runtime"],
            class_names=fields["class_names"],
            data=DataSource(**fields["data"]),
            preprocessing=PreprocessingConfig(**fields["preprocessing"]),
            versions=fields["versions"],
            replaced_recipe=fields["replaced_recipe"],
            optional_variables=fields["optional_variables"],
            seed_offsets=fields["seed_offsets"],
            has_graph=fields.get("has_graph", True),
        )
