"""Plots of runs' metrics. matplotlib is slow to import, so it loads on first use."""

import logging
import os
import warnings
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from typing import Any, Dict, Iterable, Iterator, List, Optional, Sequence

import numpy as np
from scipy import ndimage

from harness.filesystem import skip_if_locked
from harness.outputs import write_output
from harness.runs.metrics import REAL_METRICS, Row, get_column_names

# A metric goes on the panel of the first key that its name contains, or else on its own panel.
PANEL_TITLES = {
    "frechet_distance": "Fréchet distance (lower is better)",
    "label_agreement": "Label agreement (higher is better)",
    "loss": "Loss",
    "accuracy": "Accuracy",
    "D(": "Discriminator output",
}


def save_curves(path: Path, rows: List[Row], note: str = "") -> None:
    """Plots one run's metrics, with related ones on one panel and `note` below them."""
    panels: Dict[str, List[str]] = {}
    for name in get_column_names(rows)[1:]:
        titles = (title for key, title in PANEL_TITLES.items() if key in name)
        panels.setdefault(next(titles, name), []).append(name)
    with skip_if_locked(path), create_figure(path, max(10, 3.8 * len(panels)), 4.3) as figure:
        for index, (title, names) in enumerate(panels.items(), 1):
            axes = figure.add_subplot(1, len(panels), index, title=title)
            for name in names:
                steps, values = np.transpose([(r["step"], r[name]) for r in rows if name in r])
                plot_curve(axes, name, steps, values, label=name)
            axes.legend(loc="upper center", bbox_to_anchor=(0.5, -0.18), frameon=False)
        figure.supxlabel(note, size=10)


def plot_curve(axes: Any, metric: str, steps: np.ndarray, values: np.ndarray, **style: Any) -> None:
    """Plots a moving average of `values` over a faint line of the values themselves."""
    if metric in REAL_METRICS.values():
        style.update(color="gray", linestyle="--")
    means = ndimage.uniform_filter1d(values, len(values) // 60 * 2 + 1, mode="nearest")
    (line,) = axes.plot(steps, means, marker="." if len(steps) < 15 else "", **style)
    axes.plot(steps, values, color=line.get_color(), alpha=0.2, linewidth=0.8)
    axes.set_xlabel("step")
    if "frechet" in metric:
        axes.set_yscale("log", subs=[2, 3, 5])
        axes.yaxis.set_major_formatter("{x:g}")
        axes.yaxis.set_minor_formatter("{x:g}")
    axes.grid(True, alpha=0.3)


@contextmanager
def create_figure(path: Path, width: float, height: float) -> Iterator[Any]:
    """Yields a matplotlib Figure of that size in inches, and then saves it as PNG or PDF."""
    logging.getLogger("matplotlib").setLevel(logging.ERROR)
    from matplotlib.figure import Figure

    figure = Figure((width, height), dpi=100, constrained_layout=True)
    with warnings.catch_warnings():
        # matplotlib measures a line's height with "lp", which a CJK font may lack.
        warnings.filterwarnings("ignore", "Glyph (108|112) ")
        yield figure
        with write_output(path) as temp_path:
            figure.savefig(temp_path)


def set_class_ticks(axis: Any, positions: Iterable[int], class_names: Sequence[str]) -> None:
    labels = list(map(format_label, class_names))
    axis.set_ticks(list(positions))
    for tick, label in zip(axis.set_ticklabels(labels), labels):
        tick.set_fontproperties(find_font(label))


def format_label(text: str, max_length: int = 20) -> str:
    """`text` for a figure: never parsed as math, and escaped if no font has its characters."""
    if len(text) > max_length:
        text = text[: max_length - 1] + "…"
    if _find_font_file(text) is None:
        text = text.encode("unicode_escape").decode()
    return text.replace("$", r"\$")


def find_font(text: str) -> Any:
    from matplotlib.font_manager import FontProperties

    return FontProperties(fname=_find_font_file(text), size=10)


@lru_cache(maxsize=None)
def _find_font_file(text: str) -> Optional[str]:
    """The first installed font with every character of `text`. The default has no CJK glyphs."""
    from matplotlib import font_manager

    fonts = sorted(font_manager.fontManager.ttflist, key=lambda f: (f.weight != 400, f.fname))
    files = [font.fname for font in fonts if "Last Resort" not in font.name]
    for file in filter(os.path.exists, [font_manager.findfont("DejaVu Sans"), *files]):
        font = font_manager.get_font(file)
        if all(font.get_char_index(ord(character)) for character in text):
            return file
    return None
