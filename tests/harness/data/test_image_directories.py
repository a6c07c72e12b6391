import itertools
import os
import shutil
from pathlib import PureWindowsPath

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from harness.data import class_directories
from harness.data.dataset import load_dataset
from harness.errors import UserError
from harness.preprocessing.config import PreprocessingConfig
from tests import degradation
from tests.support import ROOT, change_directory, save_image


def save_classes(directory, images, labels):
    """Saves the images, and returns them in the order that they are read in."""
    for index, (image, label) in enumerate(zip(images, labels)):
        save_image(directory / str(label) / f"{index}.{['png', 'BMP'][index % 2]}", image)
    (directory / ".DS_Store").write_text("junk")
    (directory / str(labels[0]) / "Thumbs.db").write_text("junk")
    order = np.argsort(labels, kind="stable")
    return images[order], np.array(labels)[order]


def test_class_directories_sort_naturally(tmp_path, clean, assert_reads):
    assert_reads(tmp_path, *save_classes(tmp_path, clean[0], clean[1] + 5))
    assert load_dataset(tmp_path).class_names[3:7] == ["8", "9", "10", "11"]


def test_train_and_test_directories_are_splits(tmp_path, clean, assert_reads):
    train = save_classes(tmp_path / "unzipped/Train", *clean[:2])
    assert_reads(tmp_path, *train, *save_classes(tmp_path / "unzipped/test", *clean[2:]))


@pytest.mark.parametrize("name", ["trainingSet", "Training_data", "mnist_train"])
def test_unlabeled_test_directory_is_skipped(tmp_path, clean, assert_reads, name):
    save_image(tmp_path / "testSet/1.png", clean[2][0])
    assert_reads(tmp_path, *save_classes(tmp_path / name, *clean[:2]))


def test_class_may_be_named_train(tmp_path, clean, assert_reads):
    assert_reads(tmp_path, *save_classes(tmp_path, clean[0][:4], ["bus", "train"] * 2))


def test_class_names_are_unicode_normalized(tmp_path, clean):
    save_classes(tmp_path, clean[0][:4], ["e\u0301", "猫"] * 2)
    assert load_dataset(tmp_path).class_names == ["\u00e9", "猫"]


def test_written_class_names_round_trip(tmp_path, clean, assert_reads):
    names = ["../up", "..", "a%20b", "a/b"]
    class_directories.write_images(tmp_path / "out", clean[0][:4], names)
    assert [path.name for path in tmp_path.iterdir()] == ["out"]
    order = [1, 0, 3, 2]
    assert_reads(tmp_path / "out", clean[0][order], np.array(names)[order])


@given(st.text("aAÉ./\\%2F:", min_size=1), st.booleans())
def test_encoded_name_is_one_visible_path_component(name, encode_uppercase):
    encoded = class_directories.encode_class_name(name, encode_uppercase)
    assert not set(encoded) & set("/\\:")
    assert not encoded.startswith(".")
    assert class_directories.unquote(encoded) == name


def test_encoded_names_are_valid_on_windows_and_macos(tmp_path, clean):
    names = ["A", "B", "CON", "a", "nul.txt"]
    class_directories.write_images(tmp_path, clean[0][:10], names * 2)
    on_disk = {PureWindowsPath(path.name) for path in tmp_path.iterdir()}  # these ignore case
    assert len(on_disk) == 5 and PureWindowsPath("B") in on_disk
    assert not {"con", "nul"} & {path.stem.lower() for path in on_disk}
    assert load_dataset(tmp_path).class_names == names


@pytest.mark.parametrize("name", ["0.pgm", "0.jp2", "0.heic", "0"])
def test_images_are_detected_by_content(tmp_path, clean, name):
    save_classes(tmp_path, clean[0][:4], ["a", "b"] * 2)
    (tmp_path / "c").mkdir()
    if name == "0.heic":
        shutil.copy(ROOT / "tests/harness/imaging/seven.heic", tmp_path / "c" / name)
    else:
        Image.fromarray(clean[0][0]).save(tmp_path / "c" / name, None if "." in name else "PNG")
    assert load_dataset(tmp_path).class_names == ["a", "b", "c"]


@pytest.mark.parametrize("wrap", ["seg_{}", "seg_{0}/seg_{0}"])
def test_extra_splits_are_logged(capsys, tmp_path, clean, assert_reads, wrap):
    train = save_classes(tmp_path / wrap.format("train"), *clean[:2])
    test = save_classes(tmp_path / wrap.format("test"), *clean[2:])
    for extra in ("train_aug", "val"):
        save_classes(tmp_path / wrap.format(extra), clean[0][:5], clean[1][:5])
    assert_reads(tmp_path, *train, *test)
    assert "skipping 5 files in seg_train_aug\n" in capsys.readouterr().err


def test_run_directory_is_not_a_class(tmp_path, clean, assert_reads):
    expected = save_classes(tmp_path, *clean[:2])
    save_image(tmp_path / "runs/dcgan-1/samples.png", clean[0][0])
    for name in ("config.json", "metrics.csv"):
        (tmp_path / "runs/dcgan-1" / name).touch()
    with change_directory(tmp_path):
        assert_reads(".", *expected)


def test_non_utf8_directory_name_is_text(tmp_path, clean):
    save_classes(tmp_path, clean[0][:4], [os.fsdecode(b"caf\xe9"), "b"] * 2)
    assert load_dataset(tmp_path).class_names == ["b", "caf\\xe9"]


def test_top_level_images_form_one_class(tmp_path, clean):
    for index, image in enumerate(clean[0]):
        save_image(tmp_path / f"{index}.png", image)
    data = load_dataset(tmp_path, allow_single_class=True)
    assert (data.class_names, len(data.train), len(data.test)) == (["all"], 27, 3)


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ([], "holds no data set"),
        (["1.png", "2.png"], "no classes"),
        (["a/1.png", "a/2.png"], "a single class"),
        (["a/1.png", "b/2.png"], "one example of each class"),
        (["ab/1/1.png", "ab/2/1.png", "cd/1/1.png", "cd/2/1.png"], "inside ab, cd, so either"),
        (["ann/one/1.png", "ann/two/1.png", "bo/one/1.png", "bo/two/1.png"], "either level"),
        (["digits/1/1.png", "digits/2/1.png", "figures/1.png"], "inside digits, so either"),
        (["a/1.png", "b/1.png", "test/a/1.png", "test/b/1.png"], "under train/"),
        (["train/1.png", "train/2.png", "val/1.png"], "no classes"),
        (["train/1.png", "train/2.png", "test/1.png"], "no classes"),
        (["train1/a/1.png", "train2/a/1.png"], "several train splits"),
        (["train/a/1.png", "train/b/1.png", "test/a/1.png", "test/c/1.png"], "the class 'c'"),
    ],
)
def test_directory_without_dataset_is_rejected(tmp_path, clean, files, cause):
    for name in files:
        save_image(tmp_path / name, clean[0][0])
    with pytest.raises(UserError, match=cause):
        load_dataset(tmp_path)


@pytest.mark.parametrize(
    ("classes", "writers"),
    [
        (["3", "NA", "none", "null"], ["", ""]),
        (["3", "x"], ["first", "second"]),
        (["3", "4", "plus"], ["first", "second"]),
        (["4a", "4a_6a", "30"], ["hsf_0", "hsf_1", "train_30"]),
        (["U+304A", "U+3042"], ["first", "second"]),
    ],
)
def test_class_may_have_writer_subdirectories(tmp_path, clean, classes, writers):
    for name, (number, writer) in itertools.product(classes, enumerate(writers)):
        save_image(tmp_path / name / writer / f"{number}.png", clean[0][0])
    assert set(load_dataset(tmp_path).class_names) == set(classes)


@pytest.mark.parametrize("index_name", ["dataset.json", "metadata.jsonl", "labels.csv"])
def test_shards_are_not_classes(tmp_path, clean, index_name):
    save_classes(tmp_path / "unzipped", clean[0][:4], ["00000", "00001"] * 2)
    assert load_dataset(tmp_path).class_names == ["00000", "00001"]  # as GTSRB names its classes
    (tmp_path / "unzipped" / index_name).write_text("{}")
    with pytest.raises(UserError, match=f"{index_name} is not read.*shards"):
        load_dataset(tmp_path)


def test_index_beside_named_classes_is_skipped(capsys, tmp_path, clean, assert_reads):
    (tmp_path / "dataset.json").write_text("{}")
    assert_reads(tmp_path, *save_classes(tmp_path, *clean[:2]))
    assert "skipping dataset.json" in capsys.readouterr().err


def test_component_limit_error_names_the_file(tmp_path, clean):
    save_classes(tmp_path, *clean[:2])
    save_image(
        tmp_path / "5/crowded.png",
        np.tile(np.pad(np.zeros((3, 3), np.uint8), 2, constant_values=255), (190, 190)),
    )
    with pytest.raises(UserError, match="crowded.png: .*characters"):
        load_dataset(tmp_path)


def test_multi_digit_class_is_not_split(tmp_path, mnist):
    for name, copy in itertools.product(["100", "20000"], range(3)):
        foreground, _ = degradation.compose_page([mnist.train.images[copy:][: len(name)]])
        save_image(tmp_path / name / f"{copy}.png", np.uint8(255 - 255 * foreground))
    data = load_dataset(tmp_path)
    assert (len(data.train) + len(data.test), data.preprocessing.multi_component) == (6, True)


def save_layout(root, image, directories):
    for directory, index in itertools.product(directories, range(3)):
        save_image(root / directory / f"{index}.png", image)
    return root


@pytest.mark.parametrize("name", ["test", "Test_images", "test1", "validation"])
def test_split_beside_classes_is_skipped_except_by_stored_runs(capsys, tmp_path, clean, name):
    save_layout(tmp_path, clean[0][0], ["a", "b", name])
    assert load_dataset(tmp_path).class_names == ["a", "b"]
    assert f"skipping 3 files in {name}" in capsys.readouterr().err
    assert name in load_dataset(tmp_path, PreprocessingConfig("strokes")).class_names


def test_class_may_resemble_a_split(tmp_path, clean):
    names = ["invalid", "test_tube", "valid"]
    assert load_dataset(save_layout(tmp_path, clean[0][0], names)).class_names == names


@pytest.mark.parametrize("unlabeled", ["test/images", "test/unknown", "val/images"])
def test_split_with_one_unknown_subdirectory_is_skipped(tmp_path, clean, unlabeled):
    save_layout(tmp_path, clean[0][0], ["train/a/images", "train/b/images", unlabeled])
    data = load_dataset(tmp_path)
    assert (data.class_names, data.held_out) == (["a", "b"], True)


def test_unknown_test_class_is_skipped_if_a_single_class_is_allowed(capsys, tmp_path, clean):
    save_layout(tmp_path, clean[0][0], ["train/good", "test/broken", "test/good"])
    data = load_dataset(tmp_path, allow_single_class=True)
    assert (data.test.class_names, data.test.labels.tolist()) == (["good"], [0, 0, 0])
    assert "skipping 3 images of broken" in capsys.readouterr().err


def test_val_is_the_validation_split_only_beside_test(tmp_path, clean):
    save_classes(tmp_path / "train", *clean[:2])
    val_images, _ = save_classes(tmp_path / "val", clean[0][:5], clean[1][:5])
    data = load_dataset(tmp_path)
    assert (len(data.test), data.val) == (5, None)
    save_classes(tmp_path / "test", *clean[2:])
    data = load_dataset(tmp_path)
    np.testing.assert_array_equal(data.val.images, val_images)
    assert (len(data.test), data.val.class_names) == (30, data.class_names)
    stored = load_dataset(tmp_path, PreprocessingConfig("strokes"))
    assert (stored.val, stored.compute_fingerprint()) == (None, data.compute_fingerprint())
