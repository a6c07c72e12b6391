import subprocess
import sys
from pathlib import Path
from unittest import mock

import numpy as np
import pytest

from harness.fast_ops.sessions import INFERENCE_BATCH_SIZE, CallableCache, run_in_batches
from harness.tensorflow import tf
from tests.support import ROOT, sample_normal


@pytest.mark.parametrize(
    "count", [0, 1, INFERENCE_BATCH_SIZE, INFERENCE_BATCH_SIZE + 1, 7 * INFERENCE_BATCH_SIZE + 3]
)
@pytest.mark.parametrize("use_callables", [False, True])
def test_run_in_batches_returns_all_rows_in_order(session, count, use_callables):
    runner = CallableCache(session) if use_callables else session
    a = tf.placeholder(tf.float32, [None, 3])
    b = tf.placeholder(tf.float32, [None, 1])
    feed = {a: sample_normal(count, 3), b: sample_normal(count, 1, seed=1)}
    (result,) = run_in_batches(runner, [a - b], feed)
    assert result.dtype == np.float32
    np.testing.assert_array_equal(result, feed[a] - feed[b])


def test_callable_cache_converts_feeds_and_repeats_fetches(session):
    x = tf.placeholder(tf.float32, [None, 2])
    unused = tf.placeholder(tf.float32)
    y = 2 * x
    strided_float64 = np.arange(8.0).reshape(2, 4)[:, ::-2]
    results = CallableCache(session).run([y, y], {x: strided_float64, unused: [1]})
    np.testing.assert_array_equal(results, [[[6, 2], [14, 10]]] * 2)


def test_callable_cache_creates_one_callable_per_signature(session):
    a = tf.placeholder(tf.float32, [1])
    b = tf.placeholder(tf.float32, [1])
    difference = a - b
    callables = CallableCache(session)
    create = mock.Mock(wraps=session._make_callable_from_options)
    with mock.patch.object(session, "_make_callable_from_options", create):
        assert callables.run([difference], {a: [3], b: [1]}) == [2]
        assert callables.run([difference], {a: [5], b: [1]}) == [4]
        assert callables.run([difference], {b: [1], a: [7]}) == [6]
    assert create.call_count == 2


def test_callable_cache_raises_after_session_closes():
    with tf.Graph().as_default(), tf.Session() as session:
        x = tf.placeholder(tf.float32, [1])
        y = -x
        callables = CallableCache(session)
        callables.run([y], {x: [1]})
    with pytest.raises((RuntimeError, tf.errors.CancelledError), match="closed"):
        callables.run([y], {x: [1]})


def test_callable_cache_releases_callables_before_interpreter_shutdown():
    """Otherwise TensorFlow 1.15 can print a traceback, when a network is still open at exit."""
    program = """
import atexit
atexit.register(lambda: print(len(cache._callables)))  # runs after all later handlers
from harness.fast_ops import CallableCache
from harness.tensorflow import tf
with tf.Graph().as_default():
    cache = CallableCache(tf.Session())
    cache.run([tf.constant(1.0)], {})
print(len(cache._callables))
"""
    output = subprocess.check_output([sys.executable, "-c", program], cwd=Path(__file__).parents[3])
    assert output.split() == [b"1", b"0"]


def test_session_config_has_the_settings_of_tf_config():
    """In a new process, since TensorFlow rejects these settings once it has started."""
    code = """
from harness.fast_ops import enabled, session_config
from harness.tensorflow import tf
tf.config.threading.set_intra_op_parallelism_threads(3)
tf.config.threading.set_inter_op_parallelism_threads(5)
tf.config.experimental.set_visible_devices([], "GPU")
with enabled():
    config = session_config()
print(config.intra_op_parallelism_threads, config.inter_op_parallelism_threads)
print(config.device_count.get("GPU"))
"""
    output = subprocess.check_output([sys.executable, "-c", code], cwd=ROOT)
    assert output.split() == [b"3", b"5", b"0"]
