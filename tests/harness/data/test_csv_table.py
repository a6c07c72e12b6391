import numpy as np
import pandas
import pytest
from scipy import ndimage

from harness.data.dataset import load_dataset
from harness.data.loading import load_splits
from harness.errors import UserError
from harness.preprocessing.config import PreprocessingConfig
from tests.support import sample_normal

HEADER = "label," + ",".join(f"pixel{i}" for i in range(784))


def format_table(images, labels):
    rows = [",".join(map(str, [label, *image.ravel()])) for image, label in zip(images, labels)]
    return "\n".join([HEADER, *rows]) + "\n"


def map_lines(change):
    return lambda text: "".join(change(line) + "\n" for line in text.splitlines())


def drop_labels(text):
    return map_lines(lambda line: line.split(",", 1)[1])(text)


def save_text(path, text):
    path.write_bytes(text.encode())
    return path


DIALECTS = {
    "as Kaggle has it": str,
    "no header": lambda text: text.split("\n", 1)[1],
    "byte-order mark and CRLF": lambda text: "\ufeff" + text.replace("\n", "\r\n"),
    "semicolons": lambda text: text.replace(",", ";"),
    "tabs": lambda text: text.replace(",", "\t"),
    "spaces": lambda text: text.replace(",", ", "),
    "quotes": map_lines(lambda line: '"' + line.replace(",", '","') + '"'),
    "Label": lambda text: text.replace("label", "Label"),
    "empty rows": lambda text: text.replace("\n", "\n\n" + "," * 784 + "\n"),
    "a title": lambda text: "My digits, 2026\n" + "," * 784 + "\n\n" + text,
    "empty columns": map_lines(lambda line: f",{line},,"),
    "a checksum": map_lines(lambda line: line + (",md5" if "label" in line else ",9e107d")),
    "a class too": map_lines(lambda line: line + (",class" if "label" in line else ",odd")),
    "label last, no header": lambda text: DIALECTS["label last"](text).split("\n", 1)[1],
    "label last": map_lines(lambda line: ",".join(line.split(",", 1)[::-1])),
}


@pytest.mark.parametrize("dialect", DIALECTS)
def test_csv_dialects_read_the_same(tmp_path, clean, assert_reads, dialect):
    assert_reads(
        save_text(tmp_path / "a.csv", DIALECTS[dialect](format_table(*clean[:2]))), *clean[:2]
    )


@pytest.mark.parametrize("options", [{}, {"sep": ";", "decimal": ","}, {"index": False}])
def test_pandas_output_is_read(tmp_path, clean, assert_reads, options):
    frame = pandas.DataFrame(clean[0].reshape(-1, 784) / 255).assign(label=clean[1] * 1.0)
    frame.to_csv(tmp_path / "a.csv", **options)
    assert_reads(tmp_path / "a.csv", *clean[:2])


def test_labels_stay_text(tmp_path, clean, assert_reads):
    labels = ["NA", "007", "猫", "null"]
    assert_reads(
        save_text(tmp_path / "a.csv", format_table(clean[0], labels)), clean[0][:4], labels
    )


def test_labels_are_optional(tmp_path, clean):
    (examples,), _ = load_splits(
        save_text(tmp_path / "a.csv", drop_labels(format_table(*clean[:2]))), None
    )
    np.testing.assert_array_equal(examples.images, clean[0])
    assert examples.class_names == []


def test_test_file_needs_labels(tmp_path, clean, assert_reads):
    save_text(tmp_path / "train.csv", format_table(*clean[:2]))
    save_text(tmp_path / "sample_submission.csv", "ImageId,Label\n1,0\n")
    save_text(tmp_path / "test.csv", format_table(*clean[2:]))
    assert_reads(tmp_path, *clean)
    save_text(tmp_path / "test.csv", drop_labels(format_table(*clean[2:])))
    assert_reads(tmp_path, *clean[:2])


@pytest.mark.parametrize(
    ("corrupt", "cause"),
    [
        (lambda text: text[:-300], "image 30 has a missing"),
        (lambda text: text[:-2] + "abc\n", "abc"),
        (lambda text: text[:-1] + ",7\n", "image 30 has an extra cell"),
        (lambda text: text.replace("\n5,", "\n,", 1), "image 1 has no label"),
        (lambda text: text.split("\n", 1)[1].replace(",0,", ",,", 1), "image 1 has a missing"),
        (map_lines(lambda line: "split," + line.replace("label", "kind")), "any of split, kind"),
        (lambda text: HEADER, "no images"),
        (lambda text: "a,b\n1,2\n", "no row of 784"),
    ],
)
def test_malformed_csv_is_rejected(tmp_path, clean, corrupt, cause):
    with pytest.raises(UserError, match=f"a.csv.*{cause}"):
        load_dataset(save_text(tmp_path / "a.csv", corrupt(format_table(*clean[:2]))))


def test_numpy_output_is_read(tmp_path, clean, assert_reads):
    rows = np.column_stack([clean[1] + 5, clean[0].reshape(-1, 784)])
    np.savetxt(tmp_path / "a.csv", rows, delimiter=",")  # 1.000000000000000000e+01
    assert_reads(tmp_path / "a.csv", clean[0], clean[1] + 5)


def make_photos(count):
    """Smooth images whose corners are not black."""
    waves = ndimage.gaussian_filter(sample_normal(count, 28, 28), (0, 4, 4))
    return np.uint8(np.clip(128 + 600 * waves, 0, 255))


@pytest.mark.parametrize("label_first", [True, False])
@pytest.mark.parametrize("kind", ["digits", "speckles", "photos"])
def test_label_column_is_found_at_either_end(tmp_path, clean, kind, label_first):
    images, labels = make_photos(30) if kind == "photos" else clean[0].copy(), clean[1]
    if kind == "speckles":  # as in Fashion-MNIST, a few corners are not quite black
        images[3, 0, 0] = images[4, -1, -1] = 2
    columns = [labels, images.reshape(-1, 784)][:: 1 if label_first else -1]
    pandas.DataFrame(np.column_stack(columns)).to_csv(tmp_path / "a.csv")
    (examples,), _ = load_splits(tmp_path / "a.csv", PreprocessingConfig("plain"))
    np.testing.assert_array_equal(examples.images, images)
    np.testing.assert_array_equal(examples.labels, labels)


def test_ambiguous_label_column_is_rejected(tmp_path, clean):
    rows = np.column_stack([clean[1], clean[0].reshape(-1, 784)[:, 1:], clean[3]])
    np.savetxt(tmp_path / "a.csv", rows, "%d", ",")
    with pytest.raises(UserError, match="in the first column or in the last"):
        load_dataset(tmp_path / "a.csv")


@pytest.mark.parametrize("suffix", ["gz", "bz2", "xz", "zip"])
def test_compressed_and_uncompressed_splits_are_paired(tmp_path, clean, assert_reads, suffix):
    frame = pandas.DataFrame(clean[0].reshape(-1, 784)).assign(label=clean[1])
    frame.to_csv(tmp_path / f"train.csv.{suffix}")
    save_text(tmp_path / "test.csv", format_table(*clean[2:]))
    assert_reads(tmp_path, *clean)
    (tmp_path / f"train.csv.{suffix}").write_text("not compressed")
    with pytest.raises(UserError, match="train.csv.* cannot be read"):
        load_dataset(tmp_path)


def test_extra_cell_at_chunk_start_is_rejected(tmp_path, clean):
    row = format_table(*clean[:2]).splitlines()[1] + "\n"
    with pytest.raises(UserError, match="image 8,193 has an extra cell"):
        load_dataset(save_text(tmp_path / "a.csv", row * 8192 + "7," + row + row))


@pytest.mark.parametrize("placeholder", ["NaN", "n/a", "#DIV/0!"])
def test_missing_value_is_not_a_class(tmp_path, clean, placeholder):
    with pytest.raises(UserError, match="image 2 has no label"):
        load_dataset(save_text(tmp_path / "a.csv", format_table(clean[0], [1, placeholder, 2])))


def test_short_row_is_rejected(tmp_path, clean):
    rows = np.column_stack([clean[1], clean[0].reshape(-1, 784)[:, :-1]])
    np.savetxt(tmp_path / "a.csv", rows, "%d", ",")
    with pytest.raises(UserError, match="a label and only 783 pixels"):
        load_splits(tmp_path / "a.csv", None)
