"""Run directories: their config, serialized graph, checkpoints and metrics, and loading them."""
