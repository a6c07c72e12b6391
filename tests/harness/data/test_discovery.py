import gzip
import struct
import zipfile

import numpy as np
import pytest

from harness.data.dataset import load_dataset
from harness.errors import UserError
from tests.support import save_idx


def save_table(path, images, labels):
    path.parent.mkdir(exist_ok=True)
    np.savetxt(path, np.column_stack([labels, images.reshape(-1, 784)]), "%d", ",")
    return path


@pytest.mark.parametrize("pattern", ["{}.csv", "mnist_{}.csv", "{}/data.csv"])
def test_skipped_files_are_logged(capsys, tmp_path, clean, assert_reads, pattern):
    save_table(tmp_path / pattern.format("train"), *clean[:2])
    save_table(tmp_path / pattern.format("test"), *clean[2:])
    save_table(tmp_path / pattern.format("val"), clean[0][:3], clean[1][:3])
    save_table(tmp_path / "train_aug.csv", clean[0][:3], clean[1][:3])
    assert_reads(tmp_path, *clean)
    printed = capsys.readouterr().err
    assert "train_aug.csv" in printed and pattern.format("val") not in printed
    np.testing.assert_array_equal(load_dataset(tmp_path).val.images, clean[0][:3])


def test_lone_test_split_is_not_trained_on(tmp_path, clean):
    save_table(tmp_path / "test.csv", *clean[2:])
    (tmp_path / "train.parquet").touch()
    with pytest.raises(UserError, match="train.parquet is a Parquet file"):
        load_dataset(tmp_path)


def test_emnist_training_file_finds_test_file_and_mapping(tmp_path, clean, assert_reads):
    train = save_table(tmp_path / "emnist-balanced-train.csv", clean[0].swapaxes(1, 2), clean[1])
    save_table(tmp_path / "emnist-balanced-test.csv", clean[2].swapaxes(1, 2), clean[3])
    lines = "".join(f"{label} {65 + label}\n" for label in range(10))
    (tmp_path / "emnist-balanced-mapping.txt").write_text(lines)
    letters = np.array(list("ABCDEFGHIJ"))
    assert_reads(train, clean[0], letters[clean[1]], clean[2], letters[clean[3]])


def test_kmnist_archive_pairs_form_one_dataset(tmp_path, clean, assert_reads):
    for name, array in zip(["train-imgs", "train-labels", "test-imgs", "test-labels"], clean):
        np.savez(tmp_path / f"k49-{name}.npz", array)
    assert_reads(tmp_path, *clean)
    assert_reads(tmp_path / "k49-train-imgs.npz", *clean)


@pytest.mark.parametrize("named", ["", "writer_x.npz", "writer_y.npz"])
def test_labels_of_other_images_are_rejected(tmp_path, clean, named):
    images, labels = clean[:2]
    np.savez(tmp_path / "writer_x.npz", images=images, labels=labels)
    np.savez(tmp_path / "writer_y.npz", images=images[::-1], labels=labels[::-1])
    with pytest.raises(UserError, match="writer_y.npz is named as the labels of .*other images"):
        load_dataset(tmp_path / named)


def test_qmnist_labels_are_the_first_column(capsys, tmp_path, clean, assert_reads):
    save_idx(tmp_path / "qmnist-train-images-idx3-ubyte.gz", clean[0], True)
    save_idx(tmp_path / "qmnist-test-images-idx3-ubyte.gz", clean[2], True)
    facts = np.column_stack([clean[1], np.full((30, 7), 300)]).astype(">i4")
    content = struct.pack(">4sII", b"\0\0\x0c\x02", 30, 8) + facts.tobytes()
    (tmp_path / "qmnist-train-labels-idx2-int.gz").write_bytes(gzip.compress(content))
    assert_reads(tmp_path, *clean[:2])
    assert "skipping qmnist-test-images" in capsys.readouterr().err  # it has no labels


@pytest.mark.parametrize("names", [("train/train.csv", "test/test.csv"), ("a.csv", "a_test.csv")])
def test_training_file_finds_its_test_file(tmp_path, clean, assert_reads, names):
    test = save_table(tmp_path / names[1], *clean[2:])
    assert_reads(save_table(tmp_path / names[0], *clean[:2]), *clean)
    assert_reads(test, *clean[2:])


def test_emnist_is_transposed_in_any_layout(tmp_path, clean, assert_reads):
    train = save_table(tmp_path / "csv/EMNIST_letters_train.csv", clean[0].swapaxes(1, 2), clean[1])
    (tmp_path / "emnist-letters-mapping.txt").write_text(
        "".join(f"{n} {65 + n} 0\n" for n in range(10))
    )
    assert_reads(train, clean[0], np.array(list("ABCDEFGHIJ"))[clean[1]])


def test_macos_zip_is_read(tmp_path, clean, assert_reads):
    with zipfile.ZipFile(tmp_path / "a.csv.zip", "w") as archive:
        archive.writestr("__MACOSX/._a.csv", b"\0\5")
        archive.write(save_table(tmp_path / "a.csv", *clean[:2]), "a.csv")
    assert_reads(tmp_path / "a.csv.zip", *clean[:2])


def test_ambiguous_directory_lists_training_files(tmp_path, clean):
    for split in ("train", "test"):
        save_table(tmp_path / f"fashion-mnist_{split}.csv", *clean[:2])
        save_idx(tmp_path / f"{split}-images-idx3-ubyte", clean[0])
    with pytest.raises(UserError, match=r"\(fashion-mnist_train.csv, train-images-idx3-ubyte\)"):
        load_dataset(tmp_path)


def test_unmatched_test_file_is_logged(capsys, tmp_path, clean):
    save_table(tmp_path / "mnist_test.csv", *clean[2:])
    load_dataset(save_table(tmp_path / "mnist_train_small.csv", *clean[:2]))
    assert "skipping mnist_test.csv" in capsys.readouterr().err


@pytest.mark.parametrize("is_directory", [False, True])
@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({"train-00000.parquet": "PAR1"}, "a Parquet file.*save its images"),
        ({"scan.PDF": "%PDF"}, "a PDF.*export its pages"),
        ({"swan.npy": "", "ring.npy": ""}, "a single .npy array.*np.savez"),
        ({"mnist.h5": ""}, "a format that is not read"),
        ({"a.npz.crdownload": ""}, "an incomplete download"),
        ({"a.csv": "1 " * 785}, "spaces between its values; put commas"),
        ({"a.csv": "emotion,pixels,usage\n0," + "1 " * 48 * 48 + ",Training"}, "as .npz"),
        ({"images.csv": "0," * 783 + "0", "labels.csv": "7"}, "labels in a CSV of their own"),
    ],
)
def test_unsupported_format_error_names_the_cause(tmp_path, files, cause, is_directory):
    for name, content in files.items():
        (tmp_path / name).write_text(content)
    with pytest.raises(UserError, match=cause):
        load_dataset(tmp_path / ("" if is_directory else next(iter(files))))


@pytest.mark.parametrize("is_directory", [False, True])
@pytest.mark.parametrize("name", ["a.npz", "a.csv", "a.csv.gz", "train-images-idx3-ubyte.gz"])
@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "empty"),
        ("\n<!DOCTYPE html><title>404</title>", "a web page"),
        ("version https://git-lfs.github.com/spec/v1\noid sha256:0\n", "a Git LFS pointer"),
        ('{"code": 403}', "JSON"),
    ],
)
def test_failed_download_error_names_the_cause(tmp_path, name, content, cause, is_directory):
    (tmp_path / name).write_text(content)
    with pytest.raises(UserError, match=f"{name} is {cause}"):
        load_dataset(tmp_path if is_directory else tmp_path / name)


def test_directory_of_unknown_files_lists_them(tmp_path):
    (tmp_path / "data_batch_1").write_text("pickled")
    with pytest.raises(UserError, match="holds no data set .its files: data_batch_1"):
        load_dataset(tmp_path)
