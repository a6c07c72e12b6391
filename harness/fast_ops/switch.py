"""Decides whether the graph rewrites apply: on request, and only without a GPU."""

from contextlib import contextmanager
from contextvars import ContextVar
from typing import Iterator

from harness.tensorflow import tf

_ENABLED = ContextVar("fast_ops", default=False)  # one value per thread


@contextmanager
def enabled(on: bool = True) -> Iterator[None]:
    """Applies the graph rewrites, if `on`, to the layers and sessions created in this block.

    The rewrites are for the CPU, so with a visible GPU the block builds the unoptimized ops.
    """
    token = _ENABLED.set(on and get_device_name() == "CPU")
    try:
        yield
    finally:
        _ENABLED.reset(token)


def is_enabled() -> bool:
    """Whether `faster` rewrites ops in the current thread."""
    return _ENABLED.get()


def get_device_name() -> str:
    """The name of the GPU that sessions use, or "CPU" if none is visible."""
    gpus = tf.config.experimental.get_visible_devices("GPU")
    if not gpus:
        return "CPU"
    if not hasattr(tf.config.experimental, "get_device_details"):  # TensorFlow 1.15
        return "GPU"
    return tf.config.experimental.get_device_details(gpus[0]).get("device_name", "GPU")
