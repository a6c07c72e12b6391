"""Random numbers by name, so that an edit to a model changes only those of what was edited."""

from __future__ import annotations

import zlib

from harness.tensorflow import tf


def hash_name(name: str) -> int:
    """A number below 2³⁰ that, unlike `hash`, is the same in every process."""
    return zlib.crc32(name.encode()) >> 2


def derive_seed(seed: tf.Tensor, name: str) -> tf.Tensor:
    """From the seed of a stateless random op, two integers, an independent one for `name`."""
    return tf.cast(seed, tf.int64) + [hash_name(name) << 32, 0]
