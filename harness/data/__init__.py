"""Data sets: a reader for each format, layout discovery, and the loader that preprocesses them."""
