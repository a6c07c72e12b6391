"""The training loop: its steps, progress bar, metrics, checkpoints and stop signals."""

from __future__ import annotations

import math
import posixpath
import re
import sys
import time
from contextlib import closing, contextmanager, suppress
from typing import Iterator, List, Optional

import numpy as np
from tqdm import tqdm

from harness.errors import UserError
from harness.interrupts import SignalInterrupt, defer_signals
from harness.logs import is_quiet, logger
from harness.runs.checkpoints import DivergenceError, Scales, TrainingState, Weights
from harness.runs.directory import State
from harness.runs.metrics import REAL_METRICS, MetricsLog, Row, compute_recent_means
from harness.tensorflow import tf
from harness.training.initial_weights import assign_weights, get_variables, initialize_variables
from harness.training.model_summary import count_parameters
from harness.training.network import TrainingRun

CHECKPOINT_INTERVAL_SECONDS = 25
MAX_SAVING_FRACTION = 0.03  # of the training time; a large model gets a longer interval
RETRY_DELAY_SECONDS = 3  # how long a virus scanner may keep a new file open
LOG_INTERVAL_STEPS = 10


@contextmanager
def open_loop(
    run: TrainingRun, session: tf.Session, initial_scales: Optional[Scales] = None
) -> Iterator[TrainingLoop]:
    """Initializes the variables of `session`, or restores them from the run's checkpoint.

    `initial_scales` has a factor for the random initial value of each variable that it names.
    Inside the block, Ctrl-C takes effect only after a checkpoint is saved.
    """
    counts = count_parameters(run.graph, run.graph.model_outputs)
    totals = ", ".join(f"{name} {count:,}" for name, count in counts.items())
    logger.info(f"Trainable parameters: {totals}")
    initialize_variables(session, run.seed, initial_scales or {}, run.pretrained_weights)
    state = TrainingState() if run.stored.state == State.NEW else _restore_checkpoint(run, session)
    with defer_signals() as signals, closing(TrainingLoop(run, session, state, signals)) as loop:
        yield loop


class TrainingLoop:
    def __init__(
        self, run: TrainingRun, session: tf.Session, state: TrainingState, signals: List[int]
    ) -> None:
        self.step = state.step  # the current step; steps count from 1
        self.metrics_log = MetricsLog(run.stored.path, state.metrics, state.step + 1)
        if not self.step:
            self.metrics_log.add_graph(run.graph.unoptimized)
        self._run = run
        self.session = session
        self._progress_bar = tqdm(
            total=run.recipe.steps,
            initial=state.step,
            disable=is_quiet(),
            smoothing=0.1,
            dynamic_ncols=True,
            mininterval=0.5 if sys.stderr.isatty() else 10,
            bar_format="{percentage:3.0f}%|{bar}| {n}/{total}, {remaining} left{postfix}",
        )
        self._signals = signals
        self._evaluation: Row = {}  # the latest value of each metric that few steps have
        self._start_time = time.monotonic() - state.train_seconds
        self._next_save_time = time.monotonic() + CHECKPOINT_INTERVAL_SECONDS

    def iterate_steps(self) -> Iterator[int]:
        """Yields the remaining steps. Saves a checkpoint at intervals, and before it stops."""
        first_step = self.step
        while self.step < self._run.recipe.steps:
            if self._signals:
                self._save_with_retry(self.session.run(get_variables()))
                self.close()
                logger.warning(f"Saved after step {self.step:,}")
                raise SignalInterrupt(self._signals[0])
            if self.step > first_step and time.monotonic() > self._next_save_time:
                self._try_save(self.session.run(get_variables()))
            self.step += 1
            yield self.step
            with suppress(OSError):  # the terminal has closed
                self._progress_bar.update()

    def log_metrics(self, metrics: Row) -> None:
        """Logs every tenth step. Raises DivergenceError if a metric of any step is not finite."""
        for name, value in metrics.items():
            if name == "step" or np.ndim(value):
                raise UserError(f"the metric {name} must be a scalar, with a name other than step")
            if not math.isfinite(value):
                raise DivergenceError(f"{name} is not finite at step {self.step:,}")
        if self.step % LOG_INTERVAL_STEPS == 0 or self.step in (1, self._run.recipe.steps):
            self.metrics_log.add_metrics(self.step, metrics)
            means = compute_recent_means(self.metrics_log.rows)
            self._evaluation.update({name: metrics[name] for name in metrics if name not in means})
            text = _format_metrics({**self._evaluation, **means})
            self._progress_bar.set_postfix_str(text, refresh=False)

    def should_evaluate(self, count: int) -> bool:
        """True for about `count` evenly spaced logged steps, a few early ones and the last."""
        steps = self._run.recipe.steps
        interval = LOG_INTERVAL_STEPS * math.ceil(steps / count / LOG_INTERVAL_STEPS)
        return self.step % interval == 0 or self.step in (1, 10, 30, steps)

    def read_weights(self, prefix: str = "") -> Weights:
        """The values of the model's variables whose names start with `prefix`."""
        names = self._run.graph.weight_shapes
        # An optimizer's variables are in scopes of their own. Moving statistics that inference does
        # not use are in their layer's.
        scopes = set(map(posixpath.dirname, names)) - {""}
        variables = {
            name: variable
            for name, variable in get_variables().items()
            if name.startswith(prefix) and (name in names or posixpath.dirname(name) in scopes)
        }
        return self.session.run(variables)

    def save_final_weights(self, weights: Weights) -> None:
        """Marks the run as trained. `weights` replace the variables that they name."""
        self._save_with_retry({**self.read_weights(), **weights})

    def close(self) -> None:
        with suppress(OSError):  # the terminal has closed
            self._progress_bar.close()

    def _save_with_retry(self, weights: Weights) -> None:
        if not self._try_save(weights):
            time.sleep(RETRY_DELAY_SECONDS)
            self._save(weights)

    def _try_save(self, weights: Weights) -> bool:
        """A failure loses nothing yet: the previous checkpoint stays, and a retry may succeed."""
        try:
            self._save(weights)
        except DivergenceError:
            raise
        except (UserError, OSError) as error:
            logger.warning(f"Step {self.step:,} was not saved, and will be retried: {error}")
            return False
        return True

    def _save(self, weights: Weights) -> None:
        start_time = time.monotonic()
        self._next_save_time = start_time + CHECKPOINT_INTERVAL_SECONDS
        state = TrainingState(self.step, start_time - self._start_time, self.metrics_log.rows)
        self._run.stored.checkpoints.save(state, weights)
        min_interval = (time.monotonic() - start_time) / MAX_SAVING_FRACTION
        self._next_save_time = max(self._next_save_time, start_time + min_interval)


def _restore_checkpoint(run: TrainingRun, session: tf.Session) -> TrainingState:
    checkpoints = run.stored.checkpoints
    state = checkpoints.read_state()
    _, weights = checkpoints.read(get_variables())
    optional_variables = run.stored.config.optional_variables
    for name in sorted(get_variables().keys() - weights.keys()):
        if not (optional_variables and re.search(optional_variables, name)):
            raise UserError(
                f"the variable {name} is in the model but not in {checkpoints.directory}; "
                "undo the edit to the model, or pass another --out"
            )
    assign_weights(session, weights)
    checkpoints.remove_stale_files()
    logger.info(f"Resuming after step {state.step:,}")
    return state


def _format_metrics(metrics: Row) -> str:
    texts = {name: f"{name} {value:.3f}" for name, value in metrics.items()}
    for name, real_name in REAL_METRICS.items():
        if name in texts and real_name in texts:
            texts[name] += f" (real {metrics[real_name]:.3f})"
            del texts[real_name]
    return ", ".join(texts.values())
