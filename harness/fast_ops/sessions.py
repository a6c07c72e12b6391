"""Session settings, and batched inference over any number of examples."""

from __future__ import annotations

import weakref
from concurrent.futures import ThreadPoolExecutor
from typing import Dict, Iterator, List, Union

import numpy as np

from harness.fast_ops.switch import is_enabled
from harness.tensorflow import import_tensorflow, tf

# Small enough for a batch's activations to stay in the CPU cache.
INFERENCE_BATCH_SIZE = 100


def session_config() -> tf.ConfigProto:
    """The config for every `tf.Session` of the project. It depends on `is_enabled()`.

    Like a session without a config, it has the devices and thread counts set with `tf.config`.
    """
    import_tensorflow()
    from tensorflow.python.eager import context

    config = context.context().config  # a new copy; there is no public accessor
    if is_enabled():  # this Grappler pass would fold the rewrites' transposes into a slow kernel
        options = config.graph_options.rewrite_options
        options.arithmetic_optimization = options.OFF
    return config


class CallableCache:
    """A `session.run` with less overhead, which matters for one image. It checks no shapes.

    It resolves each set of fetches and feeds once, and runs the ops on the calling thread.
    """

    def __init__(self, session: tf.Session) -> None:
        self._session = session
        self._callables: dict = {}
        # At interpreter shutdown it is too late: TensorFlow 1.15's destructor prints a traceback.
        weakref.finalize(self, self._callables.clear)

    def run(self, outputs: List[tf.Tensor], feed: Dict[tf.Tensor, np.ndarray]) -> List[np.ndarray]:
        key = tuple(x.name for x in feed), tuple(y.name for y in outputs)
        if key not in self._callables:  # the public `make_callable` only wraps `session.run`
            from tensorflow.core.protobuf import config_pb2

            options = config_pb2.CallableOptions(
                feed=key[0], fetch=key[1], run_options=tf.RunOptions(inter_op_thread_pool=-1)
            )
            self._callables[key] = self._session._make_callable_from_options(options)
        arrays = [np.asarray(value, x.dtype.as_numpy_dtype) for x, value in feed.items()]
        return self._callables[key](*arrays)


def iterate_batches(count: int, size: int = INFERENCE_BATCH_SIZE) -> Iterator[slice]:
    """Consecutive slices of at most `size` indices that cover `range(count)`."""
    return (slice(start, min(start + size, count)) for start in range(0, count, size))


def run_in_batches(
    session: Union[tf.Session, CallableCache],
    outputs: List[tf.Tensor],
    feed: Dict[tf.Tensor, np.ndarray],
) -> List[np.ndarray]:
    """`session.run(outputs, feed)`, with the arrays of `feed` split along their first axis.

    Row `i` of each output must depend only on row `i` of the inputs.
    """
    row_count = len(next(iter(feed.values())))
    if 0 < row_count <= INFERENCE_BATCH_SIZE:
        return session.run(outputs, feed)
    results = [np.empty([row_count, *y.shape[1:]], y.dtype.as_numpy_dtype) for y in outputs]

    def run_batch(batch: slice) -> None:
        values = session.run(outputs, {key: rows[batch] for key, rows in feed.items()})
        for result, value in zip(results, values):
            result[batch] = value

    # Many ops are too small to use several threads, so a second batch keeps the other cores busy.
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(run_batch, iterate_batches(row_count)))
    return results
