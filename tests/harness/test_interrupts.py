import signal
import subprocess
import sys

import pytest

from harness.interrupts import defer_signals
from tests.support import ROOT

# Sends Ctrl-C at the moment when a given module is first imported.
INTERRUPTED = """
import os, runpy, sys
class Interrupter:
    def find_spec(self, name, *_):
        if name == "{}":
            os.kill(os.getpid(), 2)
sys.meta_path.insert(0, Interrupter())
runpy.run_module("{}", run_name="__main__")
"""


@pytest.mark.parametrize(("during", "program"), [("numpy", "dcgan"), ("absl", "train_cnn")])
def test_ctrl_c_during_imports_leaves_no_traceback(during, program):
    flags = ["--summary"]  # so that nothing is trained if the signal is lost
    command = [sys.executable, "-c", INTERRUPTED.format(during, program), *flags]
    ended = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert ended.returncode == 130 and "Traceback" not in ended.stderr


def test_ignored_signal_stays_ignored():
    before = signal.signal(signal.SIGHUP, signal.SIG_IGN)
    with defer_signals():
        during = signal.signal(signal.SIGHUP, before)
    assert during == signal.SIG_IGN


def test_package_import_has_no_side_effects():
    code = """
import os, sys
before = dict(os.environ), sys.excepthook
import dcgan, mnist_cnn, harness.ocr.pipeline, utils
assert before == (dict(os.environ), sys.excepthook) and "tensorflow" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", code], cwd=ROOT, check=True)
