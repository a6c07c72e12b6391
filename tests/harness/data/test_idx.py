import gzip
import tracemalloc

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from harness.data import idx
from harness.data.dataset import load_dataset
from harness.errors import UserError
from tests.support import encode_idx, save_idx

FILES = [
    ("train", "images", 3),
    ("train", "labels", 1),
    ("t10k", "images", 3),
    ("t10k", "labels", 1),
]
arrays = st.builds(
    lambda count, shape, seed: np.random.RandomState(seed).randint(256, size=(count, *shape)),
    *(st.integers(1, 5), st.sampled_from([(), (28, 28)]), st.integers(0, 99)),
)


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    path = tmp_path_factory.mktemp("idx") / "file"

    def read_bytes(content):
        path.write_bytes(content)
        return idx.read_array(path)

    return read_bytes


def save_set(directory, arrays, pattern="{0}-{1}-idx{2}-ubyte", is_gzipped=False):
    return [save_idx(directory / pattern.format(*f), a, is_gzipped) for f, a in zip(FILES, arrays)]


@given(arrays, st.sampled_from([bytes, gzip.compress]))
def test_idx_round_trip(read, array, pack):
    np.testing.assert_array_equal(read(pack(encode_idx(array))), array)


@given(arrays, st.sampled_from([bytes, gzip.compress]), st.floats(0, 1, exclude_max=True))
def test_truncated_file_is_rejected(read, array, pack, fraction):
    content = pack(encode_idx(array))
    with pytest.raises(UserError):
        read(content[: int(fraction * len(content))])


@given(arrays, st.sampled_from([bytes, gzip.compress]), st.integers(0, 15), st.integers(1, 255))
def test_corrupt_header_is_rejected_before_allocation(read, array, pack, index, flip):
    assume(index < 4 + 4 * array.ndim)
    content = bytearray(encode_idx(array))
    content[index] ^= flip
    tracemalloc.start()
    try:
        with pytest.raises(UserError):
            read(pack(content))
        assert tracemalloc.get_traced_memory()[1] < 5e6
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(
    ("pattern", "is_gzipped"),
    [
        ("{0}-{1}-idx{2}-ubyte.gz", True),
        ("{0}-{1}-idx{2}-ubyte.gz", False),
        ("{0}-{1}.idx{2}-ubyte", False),
        ("{0}-{1}-idx{2}-ubyte/{0}-{1}-idx{2}-ubyte", False),
        ("MNIST/raw/{0}-{1}-idx{2}-ubyte", False),
    ],
)
def test_idx_layouts_read_the_same(tmp_path, clean, assert_reads, pattern, is_gzipped):
    files = save_set(tmp_path, clean, pattern, is_gzipped)
    assert_reads(tmp_path, *clean)
    assert_reads(files[0], *clean)


def test_duplicate_files_must_agree(tmp_path, clean, assert_reads):
    save_set(tmp_path, clean)
    save_set(tmp_path, clean, "{0}-{1}-idx{2}-ubyte.gz", True)
    assert_reads(tmp_path, *clean)
    save_idx(tmp_path / "train-images-idx3-ubyte", clean[2])
    with pytest.raises(UserError, match="differ"):
        load_dataset(tmp_path)


def test_emnist_is_transposed_and_subsets_are_distinguished(tmp_path, clean, assert_reads):
    for subset, first in [("letters", 1), ("digits", 0)]:
        for split, images, labels in [("train", *clean[:2]), ("test", *clean[2:])]:
            name = f"emnist-{subset}-{split}"
            save_idx(tmp_path / f"{name}-images-idx3-ubyte.gz", images.swapaxes(1, 2), True)
            save_idx(tmp_path / f"{name}-labels-idx1-ubyte.gz", labels + first, True)
    letters = tmp_path / "emnist-letters-train-images-idx3-ubyte.gz"
    assert_reads(letters, clean[0], clean[1] + 1, clean[2], clean[3] + 1)
    with pytest.raises(UserError, match="several data sets .emnist-digits.*emnist-letters"):
        load_dataset(tmp_path)


def test_datasets_with_equal_file_names_are_not_mixed(tmp_path, clean):
    for name in ("MNIST", "FashionMNIST"):
        save_set(tmp_path / name / "raw", clean)
    with pytest.raises(UserError, match="several data sets .FashionMNIST.*, MNIST"):
        load_dataset(tmp_path)
