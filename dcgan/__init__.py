"""The second post's conditional DCGAN. Read model.py first."""

from importlib import import_module
from typing import Any

_MODULES = {
    "generator": "dcgan.model",
    "discriminator": "dcgan.model",
    "sampler": "dcgan.model",
    "load": "dcgan.inference",
    "Generator": "dcgan.inference",
    "evaluate": "dcgan.evaluation",
}
__all__ = list(_MODULES)


def __getattr__(name: str) -> Any:
    """Imports lazily, because a user's own ops.py may shadow the one that the model imports."""
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_MODULES[name]), name)
