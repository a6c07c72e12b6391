import errno

import pytest

from harness.errors import UserError
from harness.filesystem import iterate_files, write_atomically


def test_failed_write_keeps_the_old_file(tmp_path):
    (tmp_path / "a.txt").write_text("old")
    with pytest.raises(UserError, match="a.txt .No space"), write_atomically(
        tmp_path / "a.txt"
    ) as temp_path:
        temp_path.write_text("half")
        raise OSError(errno.ENOSPC, "No space left on device")
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


def test_empty_directory_is_filled_in_place(tmp_path):
    inode = tmp_path.stat().st_ino
    with write_atomically(tmp_path) as temp_path:
        (temp_path / "7").mkdir(parents=True)
    assert ([path.name for path in tmp_path.iterdir()], tmp_path.stat().st_ino) == (["7"], inode)


def test_iterate_files_sorts_and_skips_hidden_files_and_cycles(tmp_path):
    for name in ("10", "9", "._9"):
        (tmp_path / name).touch()
    (tmp_path / "loop").symlink_to(tmp_path)
    assert [file.name for file in iterate_files(tmp_path)] == ["9", "10"]
