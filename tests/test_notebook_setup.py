"""The first code cell of each notebook finds the project."""

import json
import sys

import pytest

from tests.support import ROOT, change_directory


@pytest.mark.parametrize("name", ["classifier", "dcgan"])
@pytest.mark.parametrize(
    "location", [".", "project", "drive/MyDrive/project", "drive/MyDrive/Colab Notebooks/a/project"]
)
def test_setup_cell_finds_the_project_again_after_chdir(monkeypatch, tmp_path, name, location):
    cells = json.loads((ROOT / f"docs/{name}.ipynb").read_text("utf-8"))["cells"]
    source = next("".join(cell["source"]) for cell in cells if cell["cell_type"] == "code")
    project = tmp_path / "content" / location
    project.mkdir(parents=True)
    (project / "train_dcgan.py").touch()
    (tmp_path / "elsewhere").mkdir()
    monkeypatch.setattr(sys, "path", [""])
    for directory in ["content", "elsewhere"]:
        names = {}
        with change_directory(tmp_path / directory):
            exec(source, names)
        assert names["project"].samefile(project)
        assert project.samefile(sys.path[0])
