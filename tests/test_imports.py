"""Imports point one way."""

import ast
import subprocess
import sys

import pytest

from tests.support import ROOT, list_imported_modules

# A module may import those of its own entry and of earlier ones.
LAYERS = [
    *(f"harness.{name}" for name in ["logs", "errors", "interrupts", "run_files", "filesystem"]),
    *(f"harness.{name}" for name in ["outputs", "cli", "tensorflow", "seeds"]),
    *(f"harness.{name}" for name in ["imaging", "preprocessing", "data"]),
    *(f"harness.{name}" for name in ["ocr", "fast_ops", "compat", "runs", "web", "commands"]),
    *["harness.training", "ops", "utils", "mnist_cnn", "dcgan", "train_cnn", "train_dcgan"],
    "benchmarks",
]


def find_layer(module):
    matches = [index for index, name in enumerate(LAYERS) if f"{module}.".startswith(f"{name}.")]
    return matches[0] if matches else -1


def iterate_imports(path):
    for node in ast.walk(ast.parse(path.read_text("utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def test_imports_follow_the_layer_order():
    paths = list(ROOT.glob("*.py"))
    for package in ("harness", "mnist_cnn", "dcgan", "benchmarks"):
        paths += (ROOT / package).rglob("*.py")
    modules = {".".join(path.relative_to(ROOT).with_suffix("").parts): path for path in paths}
    assert [name for name in modules if find_layer(name) < 0] == ["harness.__init__"]
    violations = [
        (module, imported)
        for module, path in modules.items()
        for imported in iterate_imports(path)
        if find_layer(imported) > find_layer(module)
    ]
    assert violations == []


@pytest.mark.parametrize(
    ("modules", "forbidden"),
    [
        ("utils, harness.data.idx", ("harness.ocr", "harness.preprocessing", "tensorflow")),
        ("dcgan.cli, mnist_cnn.cli", ("harness.training", "train_", "ops", "utils")),
    ],
)
def test_import_does_not_load_later_layers(modules, forbidden):
    command = [sys.executable, "-c", f"import sys, {modules}; print(*sys.modules)"]
    loaded = subprocess.check_output(command, cwd=ROOT, text=True).split()
    assert "harness.errors" in loaded
    assert [name for name in loaded if name.startswith(forbidden)] == []


@pytest.mark.parametrize(
    "command",
    ["train_cnn --help", "train_dcgan --version", "train_dcgan --stepz 1", "dcgan sample --help"],
)
def test_help_and_invalid_flags_do_not_import_tensorflow(command):
    assert "tensorflow" not in list_imported_modules(command.split())
