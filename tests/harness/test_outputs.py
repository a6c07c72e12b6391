from pathlib import Path

import pytest

from harness import outputs
from harness.errors import UserError


def test_csv_escapes_formulas_but_not_numbers(tmp_path):
    outputs.save_csv(tmp_path / "a.csv", [("a", "-1", 1), ("b", "-1+2", 0.5)])
    assert (tmp_path / "a.csv").read_text("utf-8-sig").split() == ["a,-1,1", "b,'-1+2,0.5"]


@pytest.mark.parametrize("row", ["a,1,1.0000,really a 7", "a,7,1.0000"])
def test_edited_csv_is_not_replaced(tmp_path, row):
    outputs.save_csv(tmp_path / "a.csv", [("a", "1", 1)])
    outputs.check_file(tmp_path / "a.csv", ".csv")
    (tmp_path / "a.csv").write_bytes(f"source,label,confidence\r\n{row}\r\n".encode())
    with pytest.raises(UserError, match="not an earlier output"):
        outputs.check_file(tmp_path / "a.csv", ".csv")


def test_output_of_another_format_is_not_replaced(tmp_path):
    outputs.save_npz(tmp_path / "set.npz", labels=[1])
    with pytest.raises(UserError, match="not an earlier output"):
        outputs.check_file(tmp_path / "set.npz", ".csv")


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
    outputs.check_file(tmp_path / "a.csv", ".csv")
