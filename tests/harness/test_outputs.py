from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from harness import outputs
from harness.errors import UserError
from harness.runs import plots


def test_csv_escapes_formulas_but_not_numbers(tmp_path):
    outputs.save_csv(tmp_path / "a.csv", [("a", "-1", 1), ("b", "-1+2", 0.5)])
    assert (tmp_path / "a.csv").read_text("utf-8-sig").split() == ["a,-1,1", "b,'-1+2,0.5"]


@pytest.mark.parametrize("row", ["a,1,1.0000,really a 7", "a,7,1.0000"])
def test_edited_csv_is_not_replaced(tmp_path, row):
    outputs.save_csv(tmp_path / "a.csv", [("a", "1", 1)])
    outputs.check_file(tmp_path / "a.csv")
    (tmp_path / "a.csv").write_bytes(f"source,label,confidence\r\n{row}\r\n".encode())
    with pytest.raises(UserError, match="not an earlier output"):
        outputs.check_file(tmp_path / "a.csv")


@pytest.mark.parametrize(
    ("name", "save"),
    [
        ("a.npz", lambda path: outputs.save_npz(path, labels=[1])),
        ("a.png", lambda path: outputs.save_png(path, np.zeros((2, 2), np.uint8))),
        ("a.gif", lambda path: outputs.save_gif(path, [Image.new("L", (2, 2))], 10)),
        ("a.pdf", lambda path: plots.save_curves(path, [{"step": 1, "loss": 1}])),
    ],
)
def test_output_with_appended_content_is_not_replaced(tmp_path, name, save):
    save(tmp_path / name)
    outputs.check_file(tmp_path / name)
    with open(tmp_path / name, "ab") as file:  # as a PDF viewer saves an annotation
        file.write(b"note")
    with pytest.raises(UserError, match="has been edited"):
        outputs.check_file(tmp_path / name)


def test_gif_keeps_its_colors(tmp_path):
    frames = [Image.new("RGB", (2, 2), color) for color in ("red", "blue")]
    outputs.save_gif(tmp_path / "a.gif", frames, 10)
    assert Image.open(tmp_path / "a.gif").convert("RGB").getpixel((0, 0)) == (255, 0, 0)


def test_csv_has_bom_and_checksum_is_replaced_atomically(monkeypatch, tmp_path):
    def open_like_samba(path, *mode, opened=Path.open, **settings):
        assert not (
            path.name.startswith(".") and path.exists() and "w" in str((mode, settings.get("mode")))
        )
        return opened(path, *mode, **settings)

    monkeypatch.setattr(Path, "open", open_like_samba)
    for label in "1川":
        outputs.save_csv(tmp_path / "a.csv", [("a", label, 1)])
    assert (tmp_path / "a.csv").read_bytes().startswith(b"\xef\xbb\xbfa,")
    outputs.check_file(tmp_path / "a.csv")
