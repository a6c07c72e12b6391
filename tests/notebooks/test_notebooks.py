"""Both notebooks run from an empty directory, with their training runs shortened.

With KEEP_OUTPUTS=1 they run at full length, and their outputs are saved.
"""

import os
import re
import sys

import nbformat
import pytest
from nbclient import NotebookClient

from tests.support import ROOT

STEP_COUNT_PATTERN = re.compile(r'(train\(|steps=|"steps": |in range\()\d+')


@pytest.mark.parametrize("name", ["classifier", "dcgan"])
def test_notebook_runs_and_plots(monkeypatch, tmp_path, name):
    (tmp_path / "uploaded").symlink_to(ROOT)
    monkeypatch.setenv("PATH", os.path.dirname(sys.executable), prepend=os.pathsep)
    monkeypatch.delenv("MPLBACKEND", raising=False)  # which a command in this process sets
    notebook = nbformat.read(ROOT / f"docs/{name}.ipynb", as_version=4)
    cells = [cell for cell in notebook.cells if cell.cell_type == "code"]
    should_save = os.environ.get("KEEP_OUTPUTS")
    for cell in [] if should_save else cells[1:]:  # the first finds the project
        cell.source = STEP_COUNT_PATTERN.sub(r"\g<1>20", cell.source)
    resources = {"metadata": {"path": str(tmp_path)}}
    NotebookClient(notebook, timeout=3600, resources=resources, record_timing=False).execute()

    has_image = [any("image/png" in out.get("data", {}) for out in cell.outputs) for cell in cells]
    assert has_image.count(False) <= 2
    if should_save:
        for cell in cells:  # log lines, which name temporary directories
            cell.outputs = [out for out in cell.outputs if out.get("name") != "stderr"]
        nbformat.write(notebook, ROOT / f"docs/{name}.ipynb")
