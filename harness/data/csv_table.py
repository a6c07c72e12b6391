"""CSV files with one image per row, as Kaggle publishes them and as spreadsheets save them."""

import bz2
import csv
import gzip
import io
import itertools
import lzma
import re
import zipfile
import zlib
from collections import Counter
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any, Dict, Iterator, List, Optional, Tuple

import numpy as np

from harness.data.examples import Arrays, check_count
from harness.errors import UserError, format_list
from harness.filesystem import get_natural_sort_key
from harness.logs import logger

MAX_BYTES = 8 * 10**9
LABEL_HEADERS = {"label", "labels", "class", "target", "digit", "y"}
INDEX_HEADERS = {"", "id", "imageid", "index", "unnamed: 0"}
NUMBER_PATTERN = re.compile(r"[-+]?[\d.,]+(e[-+]?\d+)?|nan", re.IGNORECASE)
NPZ_REMEDY = "save other images as .npz, with np.savez(path, images=..., labels=...)"
OPENERS: Dict[str, Any] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
CORRUPTION_ERRORS = (OSError, EOFError, zlib.error, lzma.LZMAError, zipfile.BadZipFile)


@dataclass(frozen=True)
class Layout:
    delimiter: str
    decimal: str
    first_row: int
    width: int
    pixels: List[int]  # 785 columns, if no header says which end has the labels
    label: Optional[int]


def read_arrays(path: Path) -> List[Arrays]:
    if path.stat().st_size > MAX_BYTES:
        raise UserError(f"{path} is over the limit of {MAX_BYTES // 10**9} GB; use fewer rows")
    try:
        layout = _find_layout(path)
        pixels, texts = _read_columns(path, layout)
        if len(layout.pixels) > 784:
            pixels, texts = _split_label_column(path, pixels, texts, layout.decimal)
        elif (
            layout.label is None
            and np.ptp(pixels[:, 1]) == 0
            and not _are_adjacent_pixels(*pixels.T[:2])
        ):
            raise ValueError("it seems to have a label and only 783 pixels")
    except UnicodeError as error:
        raise UserError(f'{path} is not UTF-8 text; save it as "CSV UTF-8"') from error
    except CORRUPTION_ERRORS as error:
        raise UserError(f"{path} cannot be read ({error}); download it again") from error
    except (ValueError, csv.Error) as error:
        cause = str(error).strip()
        raise UserError(f"{path} has a bad row ({cause}); each row needs 784 numbers") from error
    return [(pixels, texts if (texts != "").any() else None)]


def has_image_rows(path: Path) -> bool:
    """Whether a row is wide enough. True for an unreadable file, so `read_arrays` reports it."""
    try:
        lines = _read_first_lines(path, "latin-1")
    except (ValueError, *CORRUPTION_ERRORS):
        return True
    return any(len(re.findall("[,;\t ]", line)) >= 783 for line in lines)


def _read_columns(path: Path, layout: Layout) -> Tuple[np.ndarray, np.ndarray]:
    """The columns that must be pixels, as numbers, and those that may be labels, as text."""
    import pandas  # slow to import, and only CSV files need it

    pixel_columns = layout.pixels
    label_columns = [] if layout.label is None else [layout.label]
    if len(pixel_columns) > 784:
        label_columns = [pixel_columns[0], pixel_columns[-1]]
        pixel_columns = pixel_columns[1:-1]
    pixels: List[np.ndarray] = []
    texts = []
    with _open_text(path, "utf-8-sig") as text, pandas.read_csv(
        text,
        sep=layout.delimiter,
        decimal=layout.decimal,
        # A spare column catches extra cells, which pandas drops from the first row of a chunk.
        names=range(layout.width + 1),
        index_col=False,
        skiprows=layout.first_row,
        skipinitialspace=True,
        dtype=dict.fromkeys(label_columns, str),
        keep_default_na=False,  # "NA" and "null" are fine names for a class
        na_values=[""],
        chunksize=8192,
        low_memory=False,
    ) as chunks:
        for chunk in chunks:
            if chunk[pixel_columns[0]].isna().any():
                chunk = chunk.dropna(how="all")
            previous_row_count = sum(map(len, pixels))
            check_count(path, previous_row_count + len(chunk))
            extra = np.flatnonzero(chunk[layout.width].notna())
            if len(extra):
                raise ValueError(f"image {previous_row_count + extra[0] + 1:,} has an extra cell")
            pixels.append(_try_cast_to_uint8(chunk[pixel_columns].to_numpy(np.float32)))
            texts.append(chunk[label_columns].fillna("").to_numpy().astype(str))
    return np.concatenate(pixels), np.concatenate(texts)


def _split_label_column(
    path: Path, middle: np.ndarray, ends: np.ndarray, decimal: str
) -> Tuple[np.ndarray, np.ndarray]:
    """One end of each row is the label. The other is a pixel, and correlates with its neighbor."""
    import pandas

    first, last = (
        pandas.to_numeric(np.char.replace(end, decimal, "."), errors="coerce") for end in ends.T
    )
    first_is_pixel = _are_adjacent_pixels(first, middle[:, 0])
    last_is_pixel = _are_adjacent_pixels(last, middle[:, -1])
    if np.isnan(last).any() and not np.isnan(last).all():  # a row is short, which is reported later
        first_is_pixel = False
        last_is_pixel = True
    if first_is_pixel == last_is_pixel and not np.array_equal(first, last):
        raise UserError(
            f"{path} could have its labels in the first column or in the last; "
            "add a header row that names one of them `label`"
        )
    if last_is_pixel:
        return np.column_stack([middle, _try_cast_to_uint8(last)]), ends[:, 0]
    logger.info(f"{path}: the labels are in the last column")
    return np.column_stack([_try_cast_to_uint8(first), middle]), ends[:, 1]


def _are_adjacent_pixels(column: np.ndarray, neighbor: np.ndarray) -> bool:
    """Adjacent pixels are mostly equal on a uniform background, and otherwise correlated."""
    if np.isnan(column).any():
        return False
    if np.ptp(column) == 0 or np.mean(column == neighbor) > 0.8:
        return True
    return np.ptp(neighbor) > 0 and np.corrcoef(column, neighbor)[0, 1] > 0.7


def _find_layout(path: Path) -> Layout:
    delimiter, rows = _read_first_rows(path)
    top = next(i for i, row in enumerate(rows) if _is_wide(row))  # below any title row
    if _is_header(rows[top]):
        first_row = next((i for i in range(top + 1, len(rows)) if any(rows[i])), None)
        if first_row is None:
            raise UserError(f"{path} has a header and no images; pass data that has some")
        label, pixels = _parse_header(path, rows[top])
    else:
        first_row = top
        label = None
        pixels = sorted({i for row in filter(_is_wide, rows) for i, cell in enumerate(row) if cell})
    if len(pixels) != 784 and (len(pixels) != 785 or label is not None):
        raise UserError(f"{path} has {len(pixels)} pixel columns, not 784; {NPZ_REMEDY}")
    commas = any("," in cell for row in rows[first_row:] for cell in row[1:-1])
    decimal = "," if commas and delimiter != "," else "."
    return Layout(delimiter, decimal, first_row, len(rows[top]), pixels, label)


@contextmanager
def _open_text(path: Path, encoding: str) -> Iterator[IO[str]]:
    """A table's text, decompressed. A Mac adds hidden files to every zip archive."""
    if path.suffix.lower() != ".zip":
        with OPENERS.get(path.suffix.lower(), open)(path, "rt", encoding=encoding) as text:
            yield text
        return
    with zipfile.ZipFile(path) as archive:
        members = [
            name for name in archive.namelist() if not re.search(r"(^|/)(\.|__MACOSX|$)", name)
        ]
        if len(members) != 1:
            raise UserError(f"{path} holds {len(members)} files; unpack it first")
        yield io.TextIOWrapper(archive.open(members[0]), encoding)


def _read_first_lines(path: Path, encoding: str) -> List[str]:
    with _open_text(path, encoding) as text:
        return list(itertools.islice(iter(lambda: text.readline(1 << 20), ""), 100))


def _read_first_rows(path: Path) -> Tuple[str, List[List[str]]]:
    """The delimiter that gives a row wide enough for an image, and the first rows split by it."""
    head = _read_first_lines(path, "utf-8-sig")
    for delimiter in ";\t,":  # the comma last, as it may be a decimal one
        try:
            rows = list(csv.reader(head, delimiter=delimiter, skipinitialspace=True))
        except csv.Error:  # with the wrong delimiter, a cell can be too long
            continue
        if any(map(_is_wide, rows)):
            return delimiter, [[cell.strip().lower() for cell in row] for row in rows]
    if any(len(line.split()) in (784, 785) and not set(line) & set(",;") for line in head):
        raise UserError(f"{path} has spaces between its values; put commas there")
    raise UserError(f"{path} has no row of 784 pixels, one in each cell; {NPZ_REMEDY}")


def _parse_header(path: Path, headers: List[str]) -> Tuple[Optional[int], List[int]]:
    """The label column and the pixel columns, whose headers differ only in their numbers."""
    patterns = [re.sub(r"\d+", "#", header) for header in headers]
    ((pixel_pattern, _),) = Counter(filter(None, patterns)).most_common(1)
    pixels = [i for i, pattern in enumerate(patterns) if pattern == pixel_pattern]
    if pixel_pattern.count("#") == 1:  # pixel10 may stand before pixel2
        pixels.sort(key=lambda i: get_natural_sort_key(headers[i]))
    others = [i for i, header in enumerate(headers) if header and patterns[i] != pixel_pattern]
    labels = (
        [i for i in others if headers[i] == "label"]
        or [i for i in others if headers[i] in LABEL_HEADERS]
        or [i for i in others if headers[i] not in INDEX_HEADERS and len(pixels) == 784]
    )
    if len(labels) > 1:
        choices = format_list([headers[i] for i in labels])
        raise UserError(f"{path} could have its labels in any of {choices}; name only one `label`")
    if labels and headers[labels[0]] not in LABEL_HEADERS:
        logger.info(f"{path}: the labels are in the column {headers[labels[0]]}")
    skipped = [headers[i] for i in others if i not in labels]
    if skipped:
        logger.warning(
            f"{path}: skipping the column{'s' * (len(skipped) > 1)} {format_list(skipped)}"
        )
    return labels[0] if labels else None, pixels


def _is_wide(row: List[str]) -> bool:
    return len(row) >= 784 and sum(map(bool, row)) > 784 / 2


def _is_header(cells: List[str]) -> bool:
    """A header has words, or the column numbers that pandas writes."""
    words = sum(not NUMBER_PATTERN.fullmatch(cell) for cell in cells if cell)
    return words > 784 / 2 or {"781", "782", "783"} <= set(cells)


def _try_cast_to_uint8(pixels: np.ndarray) -> np.ndarray:
    """The same values in a quarter of the memory, if they are all bytes."""
    with np.errstate(invalid="ignore"):
        as_bytes = pixels.astype(np.uint8)
    return as_bytes if np.array_equal(as_bytes, pixels) else pixels.astype(np.float32, copy=False)
