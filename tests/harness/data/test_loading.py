import json
import shutil

import numpy as np
import pytest
from PIL import Image, ImageDraw

import train_cnn
from harness.compat import upgrade_config
from harness.data.dataset import load_dataset
from harness.errors import UserError
from harness.ocr.pipeline import recognize_pages, segment_page
from harness.preprocessing.config import PreprocessingConfig, PreprocessingOptions
from tests import degradation
from tests.support import ROOT, capture_error, save_image

SPLIT = PreprocessingOptions(split_characters=True)
PIPS = {
    "2": [(38, 38), (102, 102)],
    "4": [(38, 38), (38, 102), (102, 38), (102, 102)],
    "5": [(38, 38), (38, 102), (70, 70), (102, 38), (102, 102)],
}


def count_examples(data):
    counts = np.bincount([*data.train.labels, *data.test.labels])
    return dict(zip(data.class_names, counts.tolist()))


def draw_die(name, outline_width):
    image = Image.new("L", (140, 140), 255)
    draw = ImageDraw.Draw(image)
    if outline_width:
        draw.rounded_rectangle((14, 14, 126, 126), 12, outline=0, width=outline_width)
    for x, y in PIPS[name]:
        draw.ellipse((x - 9, y - 9, x + 9, y + 9), fill=0)
    return np.asarray(image)


def draw_sheet(mnist, digit, row_count, column_count, heading_corner=None):
    """Rows of `digit` from (250, 250), and a large one with its (top, left) at `heading_corner`."""
    digits = mnist.train.images[mnist.train.labels == digit]
    rows = digits[: row_count * column_count].reshape(row_count, column_count, 28, 28)
    foreground = np.pad(degradation.compose_page(rows)[0], [(202, 220), (202, 0)])
    if heading_corner:
        top, left = heading_corner
        heading = np.asarray(Image.fromarray(digits[0]).resize((224, 224))) / 255
        foreground[top : top + 224, left : left + 224] += heading
    return np.uint8(255 - 255 * foreground.clip(0, 1))


@pytest.fixture
def sheets(tmp_path, mnist):
    save_image(tmp_path / "sheets/0/sheet.png", draw_sheet(mnist, 0, 2, 5))
    save_image(tmp_path / "sheets/7/sheet.png", draw_sheet(mnist, 7, 2, 5))
    save_image(tmp_path / "sheets/7/short.png", draw_sheet(mnist, 7, 1, 4))
    return tmp_path / "sheets"


@pytest.fixture
def digits(tmp_path, clean):
    """Classes `a` and `b`, with 15 files each."""
    for index, image in enumerate(clean[0]):
        save_image(tmp_path / "ab"[index % 2] / f"{index}.png", image)
    return tmp_path


@pytest.mark.parametrize("outline_width", [0, 1, 4])
def test_file_with_separate_strokes_is_one_example(tmp_path, outline_width):
    for name in PIPS:
        for copy in "ab":
            save_image(tmp_path / name / f"{copy}.png", draw_die(name, outline_width))
    data = load_dataset(tmp_path)
    assert count_examples(data) == {"2": 2, "4": 2, "5": 2}
    has_center_pip = data.train.images[:, 13:16, 13:16].max(axis=(1, 2)) > 128
    assert has_center_pip.tolist() == [False, False, True]
    page = segment_page(draw_die("5", outline_width), data.preprocessing)
    (result,) = recognize_pages(
        [page], data.preprocessing, data.class_names, lambda images: np.eye(3)[[2] * len(images)]
    )
    assert result.text == "5"


def test_unsplit_sheets_suggest_the_flag(capsys, sheets):
    assert count_examples(load_dataset(sheets)) == {"0": 1, "7": 2}
    assert "--split-characters" in capsys.readouterr().err


def test_grayscale_characters_log_nothing(capsys, digits):
    load_dataset(digits)
    assert capsys.readouterr().err == ""


def test_split_characters_splits_every_file(capsys, sheets):
    data = load_dataset(sheets, SPLIT)
    assert count_examples(data) == {"0": 10, "7": 14}
    assert (data.preprocessing.kind, data.preprocessing.multi_component) == ("strokes", False)
    assert all(18 <= np.ptp(np.argwhere(image), axis=0).max() <= 20 for image in data.train.images)
    assert "short.png: split into 4 example" in capsys.readouterr().err


@pytest.mark.parametrize("corner", [(0, 300), (200, 10), (430, 300)], ids=["top", "left", "bottom"])
def test_split_characters_keeps_a_heading_and_the_rest(tmp_path, mnist, corner):
    save_image(tmp_path / "0/sheet.png", draw_sheet(mnist, 0, 2, 6, corner))
    assert count_examples(load_dataset(tmp_path, SPLIT, True)) == {"0": 13}


def test_split_characters_logs_what_it_drops(capsys, sheets, mnist):
    sheet = draw_sheet(mnist, 0, 2, 5)
    sheet[60:64, 90:110] = 0
    save_image(sheets / "0/sheet.png", sheet)
    save_image(sheets / "0/blank.png", np.full((90, 90), 255, np.uint8))
    data = load_dataset(sheets, PreprocessingOptions("strokes", split_characters=True))
    logged = capsys.readouterr().err
    assert count_examples(data)["0"] == 10
    assert "sheet.png: dropping the components at (x, y) = (90, 60)" in logged
    assert "blank.png: split into 0 example" in logged


def test_split_characters_is_rejected_without_effect(capsys, sheets, small_set):
    for flags, cause in [
        ([], "holds arrays"),
        (["--data", small_set], "holds arrays"),
        (["--data", sheets, "--pictures", "plain"], "is read as plain images"),
    ]:
        assert cause in capture_error(capsys, train_cnn.main, "--split-characters", *flags)


def test_split_characters_is_stored_in_the_run(tmp_path, sheets, tiny_models):
    out = tmp_path / "run"
    train_cnn.train(data=sheets, split_characters=True, steps=1, out=out)
    other_sheets = shutil.copytree(
        sheets, tmp_path / "other", ignore=shutil.ignore_patterns("short*")
    )
    assert train_cnn.train(out=out).evaluate(other_sheets)["count"] == 20
    with pytest.raises(UserError, match="is a run with --split-characters;"):
        train_cnn.train(split_characters=False, out=out)


def test_format_4_run_splits_only_what_looks_like_a_sheet(sheets, mnist):
    """The expected counts are those that the release with format 4 gives."""
    save_image(sheets / "0/heading.png", draw_sheet(mnist, 0, 2, 6, (0, 300)))
    stored = (ROOT / "tests/harness/compat/formats/4-cnn-tuned/config.json").read_text()
    config = PreprocessingConfig(**upgrade_config(json.loads(stored), None)["preprocessing"])
    assert count_examples(load_dataset(sheets, config)) == {"0": 11, "7": 11}


def test_few_undecodable_files_are_named_and_skipped(capsys, digits):
    expected = load_dataset(digits).compute_fingerprint()
    (digits / "a/empty.png").touch()
    (digits / "b/page.jpg").write_text("<html>404</html>")
    (digits / "b/cut.png").write_bytes((digits / "b/1.png").read_bytes()[:100])
    assert load_dataset(digits).compute_fingerprint() == expected
    logged = capsys.readouterr().err
    for cause in ("empty.png is empty", "page.jpg is a web page", "cut.png cannot be read"):
        assert cause in logged


def test_many_undecodable_files_are_rejected(digits):
    for index in range(6):
        (digits / f"a/lfs{index}.png").write_text("version https://git-lfs.github.com/spec/v1\n")
    with pytest.raises(UserError, match="6 of the 36 images .*lfs0.png is a Git LFS pointer"):
        load_dataset(digits)


@pytest.mark.parametrize("kind", ["strokes", "plain"])
def test_undecodable_class_is_rejected(digits, kind):
    (digits / "c").mkdir()
    (digits / "c/0.png").touch()
    with pytest.raises(UserError, match="0.png is empty|c has no decodable examples"):
        load_dataset(digits, PreprocessingOptions(kind))


def test_wrong_profile_checksum_is_ignored_except_by_stored_runs(digits):
    path = digits / "a/0.png"
    expected = load_dataset(digits).train.images
    Image.open(path).copy().save(path, icc_profile=bytes(128))
    content = bytearray(path.read_bytes())
    content[content.index(b"IDAT") - 5] ^= 0xFF  # the last byte of the preceding chunk's CRC
    path.write_bytes(content)
    np.testing.assert_array_equal(load_dataset(digits).train.images, expected)
    assert count_examples(load_dataset(digits, PreprocessingConfig("strokes")))["a"] == 14


def test_data_over_the_memory_limit_is_rejected_before_decoding(monkeypatch, digits):
    monkeypatch.setattr("harness.data.examples.MAX_PIXEL_BYTES", 30 * 32 * 32 * 3)
    load_dataset(digits, PreprocessingOptions("plain", image_size=32, channels=3))
    monkeypatch.delattr("harness.data.loading._load_images")
    with pytest.raises(UserError, match="over the limit.*--image-size"):
        load_dataset(digits, PreprocessingOptions("plain", image_size=36, channels=3))
