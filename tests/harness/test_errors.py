import sys

from harness.errors import format_command


def test_format_command_quotes_for_cmd_and_powershell(monkeypatch):
    monkeypatch.setattr(sys, "platform", "win32")
    monkeypatch.setattr("shutil.which", lambda _: None)
    monkeypatch.setattr(sys, "executable", r"C:\Program Files\Python\python.exe")
    line = format_command("train_cnn.py", "--data", "my digits\\", "--out", r"runs\cnn-1")
    python = r'C:\"Program Files"\Python\python.exe'
    assert line == python + r' train_cnn.py --data "my digits" --out runs\cnn-1'
