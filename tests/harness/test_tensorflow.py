import os
import subprocess
import sys

import numpy as np
import pytest

from dcgan.model import generator
from harness.errors import UserError
from harness.tensorflow import tf
from mnist_cnn.model import deepnn
from tests.support import ROOT


def test_commands_ignore_the_callers_plotting_backend(tmp_path, small_set):
    environment = {**os.environ, "MPLBACKEND": "module://ipympl.backend_nbagg"}
    flags = ["--data", str(small_set), "--steps", "1", "--out", str(tmp_path)]
    subprocess.run([sys.executable, "train_cnn.py", *flags], cwd=ROOT, env=environment, check=True)
    assert (tmp_path / "curves.png").exists()


@pytest.mark.skipif(tf.__version__.startswith("1."), reason="TensorFlow 1 starts in graph mode")
def test_model_call_in_eager_mode_is_rejected():
    with pytest.raises(UserError, match=r"tf.Graph..\.as_default"):
        generator(np.zeros((2, 100), np.float32), np.eye(2, 10, dtype=np.float32))
    with pytest.raises(UserError, match="eager mode"):
        deepnn(np.zeros((2, 784), np.float32), keep_prob=1.0)
