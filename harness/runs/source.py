"""A run's copy of the code that defines it. It is read and compared, and never executed.

If a run resumes with other code, the files that differ are added under `after-step-N/`.
"""

import ast
import difflib
import re
from functools import lru_cache
from pathlib import Path
from typing import Dict, Iterator, Tuple

from harness import run_files
from harness.filesystem import get_natural_sort_key, write_bytes

Source = Dict[str, bytes]  # each file's content, by its relative path
SHARED_FILES = ["ops.py", "harness/training/optimizer.py"]  # those that define either network
DOCUMENTED_NODES = (ast.Module, ast.ClassDef, ast.FunctionDef)
REVISION_PATTERN = re.compile(r"^after-step-\d+/")


def read_source(directory: Path, *patterns: str) -> Source:
    files = (file for pattern in patterns for file in directory.glob(pattern))
    return {
        file.relative_to(directory).as_posix(): file.read_bytes()
        for file in sorted(files, key=get_natural_sort_key)
    }


def read_stored_source(run_path: Path) -> Source:
    """Empty for a run of a legacy format."""
    return read_source(run_path / run_files.SOURCE, "**/[!.]*.py")


def store_source(run_path: Path, source: Source, step: int) -> None:
    """Stores `source` as the code of the steps after `step`."""
    directory = run_path / run_files.SOURCE / (f"after-step-{step}" if step else "")
    for name, content in source.items():
        write_bytes(directory / name, content)


def find_changed_files(stored: Source, current: Source) -> Source:
    """The files of `current` whose code differs from their last revision in `stored`."""
    latest = {}
    for name in sorted(stored, key=lambda name: bool(REVISION_PATTERN.match(name))):
        latest[REVISION_PATTERN.sub("", name)] = stored[name]
    return {
        name: content
        for name, content in current.items()
        if _dump_syntax_tree(content) != _dump_syntax_tree(latest.get(name, b""))
    }


def get_source_key(source: Source) -> Tuple[Tuple[str, str], ...]:
    """Equal for two copies of the same code. It is not stored, since it depends on the Python."""
    return tuple((name, _dump_syntax_tree(content)) for name, content in source.items())


def iterate_diffs(baseline: Source, variant: Source) -> Iterator[Tuple[str, str]]:
    """The name and the changed lines of each file whose code differs."""
    # A script and a user's copy of it have different names, and are compared with each other.
    scripts = [name for name in baseline.keys() ^ variant.keys() if "/" not in name]
    if len(scripts) == 2:
        original, copy = sorted(scripts, key=variant.__contains__)
        baseline = {copy if name == original else name: baseline[name] for name in baseline}
    for name in {**baseline, **variant}:
        original_name = REVISION_PATTERN.sub("", name)
        before, after = (
            source.get(name, source.get(original_name, b"")) for source in (baseline, variant)
        )
        if _dump_syntax_tree(before) != _dump_syntax_tree(after):
            lines = (
                content.decode("utf-8-sig", "replace").splitlines() for content in (before, after)
            )
            _, _, *diff = difflib.unified_diff(next(lines), next(lines), n=0)
            yield name, "\n".join(line for line in diff if not line.startswith("@@"))


@lru_cache(maxsize=None)
def _dump_syntax_tree(content: bytes) -> str:
    """The code without its comments, docstrings and formatting."""
    try:
        tree = ast.parse(content)
    except (SyntaxError, ValueError):  # it was written for a newer Python
        return repr(content)
    for node in ast.walk(tree):
        if isinstance(node, DOCUMENTED_NODES) and ast.get_docstring(node):
            del node.body[0]
    return ast.dump(tree)
