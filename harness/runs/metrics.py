"""Logs a run's metrics to metrics.csv and to a TensorBoard events file."""

from __future__ import annotations

import csv
import time
from contextlib import contextmanager
from pathlib import Path
from typing import Dict, Iterator, List

from harness import run_files
from harness.filesystem import create_write_error, skip_if_locked
from harness.tensorflow import tf

Row = Dict[str, float]  # one step's metrics, by name
# Each quality metric, and the metric that has its value for real images.
REAL_METRICS = {
    "frechet_distance": "real_frechet_distance",
    "label_agreement": "real_label_agreement",
}


def get_column_names(rows: List[Row]) -> List[str]:
    """Every metric that any row has, in order of first appearance."""
    return list(dict.fromkeys(name for row in rows for name in row))


def get_series(rows: List[Row], name: str) -> Dict[int, float]:
    """The logged values of one metric, by step."""
    return {int(row["step"]): row[name] for row in rows if name in row}


def compute_recent_means(rows: List[Row]) -> Row:
    """The mean over the last ten rows of each metric that they all have."""
    rows = rows[-10:]
    names = [name for name in rows[0] if name != "step" and all(name in row for row in rows)]
    return {name: sum(row[name] for row in rows) / len(rows) for name in names}


class MetricsLog:
    """Continues after `rows`, and discards what a stopped run logged from `next_step` on."""

    def __init__(self, run_path: Path, rows: List[Row], next_step: int) -> None:
        self.rows = rows
        self._csv_path = run_path / run_files.METRICS
        self._columns: List[str] = []
        self._written_row_count = 0
        self.write_csv()
        self._events_path = run_path / run_files.EVENTS.replace("*", str(time.time_ns() // 1000))
        with self._report_write_errors():
            # Unlike a FileWriter, this writes in the calling thread, so a full disk raises.
            self._writer = tf.io.TFRecordWriter(str(self._events_path.absolute()))
        self._write_event(file_version="brain.Event:2")
        self._write_event(step=next_step, session_log=tf.SessionLog(status=tf.SessionLog.START))

    def add_metrics(self, step: int, metrics: Row) -> None:
        rounded = {name: float(f"{value:.6g}") for name, value in metrics.items()}
        self.rows.append({"step": step, **rounded})
        self.write_csv()
        values = [tf.Summary.Value(tag=tag, simple_value=value) for tag, value in metrics.items()]
        self._write_event(step=step, summary=tf.Summary(value=values))

    def add_image(self, step: int, tag: str, png_path: Path) -> None:
        image = tf.Summary.Image(encoded_image_string=png_path.read_bytes())
        summary = tf.Summary(value=[tf.Summary.Value(tag=tag, image=image)])
        self._write_event(step=step, summary=summary)

    def add_graph(self, graph_def: tf.GraphDef) -> None:
        self._write_event(graph_def=graph_def.SerializeToString())

    def write_csv(self) -> None:
        """Appends the rows that the file lacks. There are several if Excel had it locked."""
        if not set(get_column_names(self.rows[self._written_row_count :])) <= set(self._columns):
            self._columns = get_column_names(self.rows)
            self._written_row_count = 0
        mode = "a" if self._written_row_count else "w"
        with skip_if_locked(self._csv_path), self._csv_path.open(mode, newline="") as file:
            writer = csv.DictWriter(file, self._columns, lineterminator="\n")
            if self.rows and not self._written_row_count:
                writer.writeheader()
            writer.writerows(self.rows[self._written_row_count :])
            self._written_row_count = len(self.rows)

    def _write_event(self, **fields: object) -> None:
        with self._report_write_errors():
            self._writer.write(tf.Event(wall_time=time.time(), **fields).SerializeToString())
            self._writer.flush()

    @contextmanager
    def _report_write_errors(self) -> Iterator[None]:
        try:
            yield
        except tf.errors.OpError as error:
            raise create_write_error(self._events_path, error.message) from error
