"""The project's only import of TensorFlow: the 1.x API, without its deprecation warnings.

The import takes seconds, so it happens on the first use of `tf`. A module that has `tf.Tensor` in
its annotations needs `from __future__ import annotations`, or `--help` would wait for it.
"""

import logging
import os
import sys
import warnings
from functools import lru_cache
from typing import TYPE_CHECKING, Any, List

from harness.errors import UserError
from harness.interrupts import defer_signals

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
# Otherwise a `tf.Session()` without a config takes all of a GPU's memory.
os.environ.setdefault("TF_FORCE_GPU_ALLOW_GROWTH", "true")
logging.getLogger("tensorflow").addFilter(lambda record: record.levelno >= logging.ERROR)

# TensorFlow 2 preloads this module if it can. That imports Keras and pyplot, which is slow and
# fails with some values of MPLBACKEND. A None entry skips it, and Keras still loads on first use.
KERAS_PRELOAD = "keras.src.optimizers"


@lru_cache(maxsize=None)
def import_tensorflow() -> Any:
    sys.modules.setdefault(KERAS_PRELOAD, None)  # type: ignore[arg-type]
    # TensorFlow crashes if Ctrl-C interrupts its import.
    with warnings.catch_warnings(), defer_signals():
        warnings.simplefilter("ignore")
        import tensorflow.compat.v1 as module

        if sys.modules[KERAS_PRELOAD] is None:
            del sys.modules[KERAS_PRELOAD]
    return module


class LazyTensorFlow:
    def __getattr__(self, name: str) -> Any:
        return getattr(import_tensorflow(), name)

    def __dir__(self) -> List[str]:  # for completion in a notebook
        return dir(import_tensorflow())


if TYPE_CHECKING:
    import tensorflow.compat.v1 as tf
else:
    tf = LazyTensorFlow()


def require_graph_mode() -> None:
    """In eager mode, each call of a model function would create new random weights."""
    if tf.executing_eagerly():
        raise UserError("TensorFlow is in eager mode; build inside `with tf.Graph().as_default():`")
