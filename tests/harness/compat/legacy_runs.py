"""Rebuilds run directories of legacy formats: see formats/README.md."""

import json
import shutil
import zlib
from pathlib import Path

import numpy as np
import tensorflow.compat.v1 as tf

FORMATS = Path(__file__).parent / "formats"


def generate_fake_values(name, shape, dtype):
    """A fake value that depends on the variable's name alone."""
    values = np.random.RandomState(zlib.crc32(name.encode())).uniform(-1, 1, 10_007)
    if name.endswith(("variance", "gamma", "temperature", "Adam_1")) or "power" in name:
        values = 0.5 + values / 10
    else:
        values = values / 20
    return np.resize(values.astype(dtype), int(np.prod(shape))).reshape(shape)


def fill_checkpoint(run):
    variables = json.loads((run / "variables.json").read_text())
    values = [generate_fake_values(name, *kind) for name, kind in variables.items()]
    (state,) = run.glob("checkpoints/step-*.json")
    with tf.Graph().as_default(), tf.Session() as session:
        fed = [tf.placeholder(value.dtype) for value in values]
        save = tf.raw_ops.SaveV2(
            prefix=str(state.with_suffix("")),
            tensor_names=list(variables),
            shape_and_slices=[""] * len(fed),
            tensors=fed,
        )
        session.run(save, dict(zip(fed, values)))


def rebuild_run(name, directory, finished):
    run = shutil.copytree(FORMATS / name, directory / name)
    config = json.loads((run / "config.json").read_text())
    config["data"]["path"] = str(FORMATS / "pictures")
    (run / "config.json").write_text(json.dumps(config))
    fill_checkpoint(run)
    if not finished:
        (run / "results.json").unlink()
    return run
