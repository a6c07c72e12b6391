"""The first post's convolutional classifier. Read model.py first."""

from importlib import import_module
from typing import Any

_MODULES = {
    "deepnn": "mnist_cnn.model",
    "load": "mnist_cnn.inference",
    "Classifier": "mnist_cnn.inference",
    "Character": "harness.ocr.confidence",
}
__all__ = list(_MODULES)


def __getattr__(name: str) -> Any:
    """Imports lazily, so that `deepnn` does not wait for the OCR and its libraries."""
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_MODULES[name]), name)
