"""The project's only import of TensorFlow: the 1.x API, without its deprecation warnings."""

import logging
import os
import sys
import warnings

from harness.errors import UserError
from harness.interrupts import StoppedQuietly, defer_signals

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
logging.getLogger("tensorflow").addFilter(lambda record: record.levelno >= logging.ERROR)

# TensorFlow 2 preloads this module if it can. That imports Keras and pyplot, which is slow and
# fails with some values of MPLBACKEND. A None entry skips it, and Keras still loads on first use.
KERAS_PRELOAD = "keras.src.optimizers"
sys.modules.setdefault(KERAS_PRELOAD, None)  # type: ignore[arg-type]

# TensorFlow crashes if Ctrl-C interrupts its import.
with warnings.catch_warnings(), defer_signals(StoppedQuietly):
    warnings.simplefilter("ignore")
    import tensorflow.compat.v1 as tf
    from tensorflow.core.protobuf import config_pb2, saved_model_pb2

if sys.modules[KERAS_PRELOAD] is None:
    del sys.modules[KERAS_PRELOAD]

__all__ = ["config_pb2", "require_graph_mode", "saved_model_pb2", "tf"]


def require_graph_mode() -> None:
    """In eager mode, each call of a model function would create new random weights."""
    if tf.executing_eagerly():
        raise UserError("TensorFlow is in eager mode; build inside `with tf.Graph().as_default():`")
