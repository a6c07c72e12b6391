"""The commands behind docs/results.md."""
