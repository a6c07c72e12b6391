"""`make` selects a supported Python, and keeps the virtual environment consistent with it."""

import shutil
import subprocess
import sys

import pytest

from tests.support import ROOT

pytestmark = pytest.mark.skipif(not shutil.which("make"), reason="needs make")
MINOR_VERSION = f"3.{sys.version_info[1]}"


@pytest.fixture
def make_venv(tmp_path):
    """Creates tmp_path/.venv. The only Pythons on the PATH are those in tmp_path/bin."""
    (tmp_path / "bin").mkdir()
    command = [shutil.which("make"), "--file", ROOT / "Makefile", ".venv/pyvenv.cfg"]
    environment = {"PATH": str(tmp_path / "bin"), "LC_ALL": "C"}

    def run_make(*arguments):
        options = {"cwd": tmp_path, "env": environment, "capture_output": True, "text": True}
        return subprocess.run([*command, *arguments], **options)

    return run_make


def write_python(path, version=None):
    """A wrapper of this interpreter that reports `version`, and creates a venv without pip."""
    override = f"import sys; sys.version_info = {version}; " if version else ""
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(
        "#!/bin/sh\n"
        f'[ "$1" = -c ] && exec "{sys.executable}" -c "import ensurepip, platform; {override}$2"\n'
        f'exec "{sys.executable}" "$@" --without-pip\n'
    )
    path.chmod(0o755)


def get_venv_version(directory):
    code = "import sys; print('%d.%d' % sys.version_info[:2], end='')"
    return subprocess.check_output([directory / ".venv/bin/python", "-c", code], text=True)


def test_make_skips_an_unsupported_python3(tmp_path, make_venv):
    write_python(tmp_path / "bin/python3", (3, 15))
    write_python(tmp_path / f"bin/python{MINOR_VERSION}")
    assert make_venv().returncode == 0
    assert get_venv_version(tmp_path) == MINOR_VERSION


@pytest.mark.parametrize("arguments", [[], ["PYTHON=python3"]])
def test_make_names_a_supported_python_in_one_line(tmp_path, make_venv, arguments):
    write_python(tmp_path / "bin/python3", (3, 15))
    (line,) = make_venv(*arguments).stderr.splitlines()
    assert "pass PYTHON=python3.12" in line
    assert not (tmp_path / ".venv").exists()


def test_make_recreates_the_venv_only_for_another_interpreter(tmp_path, make_venv):
    write_python(tmp_path / "bin/python3")
    write_python(tmp_path / ".venv/bin/python", (3, 15))
    (tmp_path / ".venv/pyvenv.cfg").touch()
    stamp = tmp_path / ".venv/.requirements"
    stamp.touch()
    assert make_venv("PYTHON=python3").returncode == 0
    assert get_venv_version(tmp_path) == MINOR_VERSION
    assert not stamp.exists()

    stamp.touch()
    assert make_venv("PYTHON=python3").returncode == 0
    assert stamp.exists()
