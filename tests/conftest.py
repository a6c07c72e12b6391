"""Real MNIST, and one short real run of each script for every test to share.

Each fixture imports what it needs, so that a test that needs no TensorFlow does not wait for it.
"""

import importlib
import os
import shutil
import signal
from contextlib import suppress

import filelock
import hypothesis
import pytest

from tests.support import change_directory, save_npz

# The tests are of the CPU: a GPU disables the graph rewrites, and TF32 exceeds the tolerances.
os.environ["CUDA_VISIBLE_DEVICES"] = "-1"
hypothesis.settings.register_profile(
    "seeded", derandomize=True, deadline=None, max_examples=50, database=None
)
hypothesis.settings.load_profile("seeded")
# A shell's background jobs ignore Ctrl-C, and so would every process that the tests start.
signal.signal(signal.SIGINT, signal.default_int_handler)
signal.signal(signal.SIGHUP, signal.SIG_DFL)

SHARED_RUNS = {
    "cnn-1": ("train_cnn", "--steps 750 --batch-size 48"),
    "dcgan-1": ("train_dcgan", "--steps 150 --batch-size 32 --sample-every 50"),
}
# Smaller than the defaults, for the shared runs. They affect the curves, and not the weights.
CURVE_IMAGE_COUNTS = {
    "mnist_cnn.monitoring.CURVE_IMAGE_COUNT": 400,
    "dcgan.quality.SAMPLE_COUNT": 400,
    "dcgan.quality.REFERENCE_COUNT": 2000,
}


def pytest_configure(config):
    """Limits each pytest-xdist worker to one thread. NumPy reads the limit when it is imported."""
    if config.getoption("numprocesses", None):
        for name in ["TF_NUM_INTRAOP_THREADS", "TF_NUM_INTEROP_THREADS", "OPENBLAS_NUM_THREADS"]:
            os.environ[name] = "1"


@pytest.fixture(autouse=True)
def outside_the_checkout(tmp_path_factory):
    with change_directory(tmp_path_factory.getbasetemp()):
        yield


@pytest.fixture(scope="session")
def mnist():
    from harness.data.dataset import load_dataset

    return load_dataset()


@pytest.fixture(scope="session")
def runs(tmp_path_factory):
    return tmp_path_factory.mktemp("workspace") / "runs"


@pytest.fixture(scope="session")
def copy_shared_run(runs, tmp_path_factory):
    """Trains each of SHARED_RUNS once for all pytest-xdist workers, and gives each its own copy."""
    base = tmp_path_factory.getbasetemp()
    shared = base.parent if "PYTEST_XDIST_WORKER" in os.environ else base

    def train_once(name, timeout=-1):
        script, flags = SHARED_RUNS[name]
        with filelock.FileLock(str(shared / f"{name}.lock"), timeout):
            if not (shared / name / "results.json").exists():
                with pytest.MonkeyPatch.context() as patches:
                    for target, count in CURVE_IMAGE_COUNTS.items():
                        patches.setattr(target, count)
                    importlib.import_module(script).main([*flags.split(), f"--out={shared / name}"])

    def copy_run(name):
        if not (runs / name).exists():
            # While another worker trains this run, train the other one.
            for candidate in [name, *(SHARED_RUNS.keys() - {name})]:
                with suppress(filelock.Timeout):
                    train_once(candidate, timeout=0)
                    break
            train_once(name)
            shutil.copytree(shared / name, runs / name)
        return runs / name

    return copy_run


@pytest.fixture(scope="session")
def classifier(copy_shared_run):
    import mnist_cnn

    return mnist_cnn.load(copy_shared_run("cnn-1"))


@pytest.fixture(scope="session")
def generator(copy_shared_run):
    import dcgan

    return dcgan.load(copy_shared_run("dcgan-1"))


@pytest.fixture(scope="session")
def workspace(runs, classifier, generator):
    """A directory with runs/cnn-1 and runs/dcgan-1, as `make` leaves it, but trained briefly."""
    return runs.parent


@pytest.fixture
def in_workspace(workspace):
    with change_directory(workspace):
        yield workspace


@pytest.fixture(scope="session")
def small_set(mnist, tmp_path_factory):
    """300 digits in a file with no test part."""
    path = tmp_path_factory.mktemp("data") / "small.npz"
    return save_npz(path, images=mnist.train.images[:300], labels=mnist.train.labels[:300])


@pytest.fixture
def session():
    from harness.tensorflow import tf

    with tf.Graph().as_default(), tf.Session() as session:
        tf.set_random_seed(0)
        yield session


@pytest.fixture
def tiny_models(monkeypatch, no_plots):
    """Small networks instead of the posts', for tests of what surrounds training."""
    from tests import models

    models.patch_models(monkeypatch)


@pytest.fixture
def no_plots(monkeypatch):
    """Empty files instead of a run's matplotlib figures, which take most of a short run's time."""
    for name in ["harness.runs.plots.save_curves", "dcgan.figures.save_annotated_grid"]:
        monkeypatch.setattr(name, lambda path, *_: path.touch())
    for name in ["save_confusion", "save_misclassified"]:
        monkeypatch.setattr(f"mnist_cnn.figures.{name}", lambda path, *_: path.touch())
