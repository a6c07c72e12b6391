"""Graph rewrites and session settings for the CPU. See docs/speed.md.

No rewrite applies outside a `with fast_ops.enabled():` block, or when a GPU is visible.
"""

from harness.fast_ops.allocator import configure_allocator
from harness.fast_ops.rewrites import faster
from harness.fast_ops.sessions import CallableCache, iterate_batches, run_in_batches, session_config
from harness.fast_ops.switch import enabled, get_device_name, is_enabled

__all__ = [
    "CallableCache",
    "configure_allocator",
    "enabled",
    "faster",
    "get_device_name",
    "is_enabled",
    "iterate_batches",
    "run_in_batches",
    "session_config",
]
