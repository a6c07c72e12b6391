import hashlib
import tracemalloc
import zipfile

import numpy as np
import pytest
from PIL import Image

from harness.data.dataset import load_dataset, load_labeled_splits
from harness.errors import UserError
from harness.preprocessing.config import PreprocessingConfig
from harness.preprocessing.normalization import preprocess_image
from tests.support import save_npz

IMAGES = np.full((4, 28, 28), 9.0)
LABELS = np.array([0, 1, 0, 1])


def test_keras_names_give_both_splits(tmp_path, clean, assert_reads):
    arrays = dict(zip(["x_train", "y_train", "x_test", "y_test"], clean))
    assert_reads(save_npz(tmp_path / "a.npz", **arrays), *clean)


@pytest.mark.parametrize("shape", [(-1, 784), (-1, 28, 28), (-1, 28, 28, 1)])
@pytest.mark.parametrize("scale", [1, 1.0, 1 / 255])
def test_shapes_and_scales_read_the_same(tmp_path, clean, assert_reads, shape, scale):
    images, labels = clean[0].reshape(shape) * scale, clean[1][:, None] * 1.0
    assert_reads(save_npz(tmp_path / "a.npz", images=images, labels=labels), *clean[:2])


@pytest.mark.parametrize(
    ("arrays", "cause"),
    [
        ({"images": IMAGES, "labels": LABELS[:3]}, "4 images but 3 labels"),
        ({"images": IMAGES, "labels": 0 * LABELS}, "a single class"),
        ({"images": IMAGES, "labels": np.ones((4, 2))}, "one label per image"),
        ({"images": IMAGES, "labels": [0, 1, np.nan, 1]}, "image 3 has no label"),
        ({"images": IMAGES, "labels": LABELS.astype(object)}, "pickled"),
        ({"images": IMAGES[:, :2], "labels": LABELS}, "not images"),
        ({"images": IMAGES[:0], "labels": LABELS[:0]}, "no images"),
        ({"images": IMAGES * np.nan, "labels": LABELS}, "NaN"),
        ({"images": -IMAGES, "labels": LABELS}, "out of range"),
        ({"images": 99 * IMAGES, "labels": LABELS}, "out of range"),
        ({"images": np.empty((5_000_001, 0)), "labels": LABELS}, "over the limit"),
        ({"images": IMAGES}, "no labels"),
        (
            {"X_tr": IMAGES, "X_test": IMAGES, "y_test": LABELS},
            "has the arrays X_tr",
        ),
        ({"pixels": IMAGES}, "has the arrays pixels"),
    ],
)
def test_invalid_array_error_names_path_and_cause(tmp_path, arrays, cause):
    with pytest.raises(UserError, match=f"a.npz.*{cause}"):
        load_dataset(save_npz(tmp_path / "a.npz", **arrays))


def test_truncated_file_is_rejected(tmp_path, small_set):
    (tmp_path / "a.npz").write_bytes(small_set.read_bytes()[:-500])
    with pytest.raises(UserError, match="truncated or corrupt"):
        load_dataset(tmp_path / "a.npz")


def test_one_hot_labels_and_signed_pixels_are_read(tmp_path, clean, assert_reads):
    path = save_npz(tmp_path / "a.npz", images=clean[0] / 127.5 - 1, labels=np.eye(10)[clean[1]])
    assert_reads(path, *clean[:2])


def test_skipped_arrays_are_logged(capsys, tmp_path, clean, assert_reads):
    arrays = dict(zip(["images", "labels", "test_images", "test_labels"], clean))
    path = save_npz(tmp_path / "a.npz", x_val=clean[0], y_val=clean[1], writers=[1], **arrays)
    assert_reads(path, *clean)
    assert "skipping writers" in capsys.readouterr().err
    np.testing.assert_array_equal(load_dataset(path).val.images, clean[0])


def test_oversized_array_is_rejected_from_its_header(tmp_path):
    with zipfile.ZipFile(tmp_path / "a.npz", "w") as archive, archive.open("images.npy", "w") as f:
        header = {"descr": "|u1", "fortran_order": False, "shape": (50_000, 224, 224, 3)}
        np.lib.format.write_array_header_1_0(f, header)
    with pytest.raises(UserError, match="over the limit"):
        load_dataset(tmp_path / "a.npz")


@pytest.mark.parametrize("channels_first", [False, True])
def test_large_color_arrays_are_preprocessed_like_files(tmp_path, clean, channels_first):
    images = np.pad(clean[0], [(0, 0), (4, 0), (0, 4)])[..., None].repeat(3, axis=3)
    raw = np.moveaxis(images, 3, 1) if channels_first else images
    (split,), preprocessing = load_labeled_splits(
        save_npz(tmp_path / "a.npz", x=raw, y=clean[1]), None
    )
    assert np.array_equal(
        split.images, [preprocess_image(image[..., 0], preprocessing) for image in images]
    )
    assert np.abs(split.images - 1.0 * clean[0]).mean() < 12


def sample_color_images(count):
    return np.random.RandomState(0).randint(0, 256, (count, 32, 32, 3), np.uint8)


@pytest.mark.parametrize("channel_axis", [1, 3])
def test_color_arrays_are_unchanged(tmp_path, assert_reads, channel_axis):
    images = sample_color_images(4)
    stored = np.moveaxis(images, 3, channel_axis).copy()
    assert_reads(save_npz(tmp_path / "a.npz", x=stored, y=LABELS[:, None]), images, LABELS)


@pytest.mark.parametrize("config", [None, PreprocessingConfig("plain")])
def test_fingerprint_of_color_arrays_hashes_their_luminance(tmp_path, config):
    images = sample_color_images(4)
    path = save_npz(tmp_path / "a.npz", x=images, y=LABELS, x_test=images, y_test=LABELS)
    content = b"".join(Image.fromarray(image).convert("L").tobytes() for image in images)
    expected = hashlib.sha256(b'["0", "1"]' + 2 * (content + LABELS.astype("<i4").tobytes()))
    assert load_dataset(path, config).compute_fingerprint() == expected.hexdigest()


def test_holdout_does_not_copy_the_pixels(tmp_path):
    images = sample_color_images(20_000)
    path = save_npz(tmp_path / "a.npz", images=images, labels=np.arange(len(images)) % 2)
    tracemalloc.start()
    data = load_dataset(path)
    _, peak_bytes = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak_bytes < 1.6 * images.nbytes
    loaded = [image.tobytes() for split in (data.train, data.test) for image in split.images]
    assert sorted(loaded) == sorted(image.tobytes() for image in images)


@pytest.mark.parametrize("white_level", [15, 16, 63])
def test_small_range_is_rescaled_except_by_stored_runs(tmp_path, clean, white_level):
    images = np.rint(clean[0] / 255 * white_level)
    path = save_npz(tmp_path / "a.npz", images=images, labels=clean[1])
    (split,), _ = load_labeled_splits(path, None)
    np.testing.assert_allclose(split.images, 1.0 * clean[0], atol=9)
    stored = load_dataset(path, PreprocessingConfig("plain"))
    assert stored.train.images.max() == white_level
    assert stored.compute_fingerprint() == load_dataset(path).compute_fingerprint()
