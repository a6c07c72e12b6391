"""Upgrades runs of legacy formats in memory. No other package reads a run's `format`."""

from harness.compat.datasets import resolve_translation, transpose_emnist
from harness.compat.graphs import LEGACY_EMPTY_SCOPES, LEGACY_GRAPH_BUILDERS
from harness.compat.migrations import FORMAT, upgrade_config

__all__ = [
    "FORMAT",
    "LEGACY_EMPTY_SCOPES",
    "LEGACY_GRAPH_BUILDERS",
    "resolve_translation",
    "transpose_emnist",
    "upgrade_config",
]
