"""What surrounds a training loop: the session, the progress bar, metrics and checkpoints."""

from __future__ import annotations

import math
import posixpath
import sys
import time
from contextlib import contextmanager, suppress
from typing import Generic, Iterator, List, Optional

from tqdm import tqdm

from harness import fast_ops
from harness.data.dataset import Dataset
from harness.errors import UserError
from harness.filesystem import write_json
from harness.interrupts import defer_signals
from harness.logs import is_quiet, logger
from harness.runs.checkpoints import Checkpoints, DivergenceError, TrainingState, Weights
from harness.runs.directory import Run
from harness.runs.metrics import MetricsLog, Row
from harness.runs.serialized_graph import SerializedGraph
from harness.tensorflow import tf
from harness.training.model_summary import count_parameters
from harness.training.recipe import RecipeT
from harness.training.warm_start import initialize_variables

CHECKPOINT_INTERVAL_SECONDS = 25
RETRY_DELAY_SECONDS = 3  # how long a virus scanner may keep a new file open
LOG_INTERVAL_STEPS = 10


class TrainingRun(Generic[RecipeT]):
    """A run that is open for training. `open_run` creates it."""

    def __init__(
        self,
        stored_run: Run,
        recipe: RecipeT,
        dataset: Dataset,
        graph: SerializedGraph,
        pretrained_weights: Weights,
    ) -> None:
        self.stored_run = stored_run
        self.recipe = recipe
        self.dataset = dataset
        self.inference_graph = graph
        self.seed: int = stored_run.config.settings["seed"]
        self.step = 0  # the current step; steps count from 1
        self._pretrained_weights = pretrained_weights
        self._checkpoints = Checkpoints(stored_run.path)
        self._evaluation: Row = {}  # the latest value of each metric that few steps have

    @contextmanager
    def create_session(self, initial_scales: Optional[Weights] = None) -> Iterator[tf.Session]:
        """A session with initialized variables, or with those of the run's checkpoint.

        `initial_scales` has a factor for the random initial value of each variable that it names.
        A checkpoint is saved when the block ends. Ctrl-C ends `iterate_steps` early, and is raised
        once that checkpoint is saved.
        """
        with tf.Session(config=fast_ops.session_config()) as session:
            self._session = session
            counts = count_parameters(
                self.inference_graph.unoptimized, self.inference_graph.model_outputs
            )
            totals = ", ".join(f"{name} {count:,}" for name, count in counts.items())
            logger.info(f"Trainable parameters: {totals}")
            initialize_variables(session, initial_scales or {}, self._pretrained_weights)
            state = TrainingState()
            if self._checkpoints.find_latest():
                state = self._checkpoints.read_state()
                self._checkpoints.restore(session, self.stored_run.config.optional_variables)
                logger.info(f"Resuming after step {state.step:,}")
            self.step = state.step
            self.metrics_log = MetricsLog(self.stored_run.path, state.metrics, state.step + 1)
            if not self.step:
                self.metrics_log.add_graph(self.inference_graph.unoptimized)
            self._train_seconds = state.train_seconds
            self._last_save_time = time.monotonic()

            with defer_signals() as self._signals:
                with self._show_progress_bar():
                    yield session
                if not self._try_save_checkpoint():
                    time.sleep(RETRY_DELAY_SECONDS)
                    self._save_checkpoint()
                if self._signals:
                    logger.warning(f"Saved after step {self.step:,}")

    def iterate_steps(self) -> Iterator[int]:
        """Yields the remaining steps, and saves a checkpoint between steps at intervals."""
        while self.step < self.recipe.steps and not self._signals:
            self.step += 1
            yield self.step
            with suppress(OSError):  # the terminal has closed
                self._progress_bar.update()
            is_due = time.monotonic() - self._last_save_time > CHECKPOINT_INTERVAL_SECONDS
            if is_due and self.step < self.recipe.steps:
                self._try_save_checkpoint()

    def log_metrics(self, step: int, metrics: Row) -> None:
        """Logs every tenth step. Raises DivergenceError if a metric of any step is not finite."""
        if not all(map(math.isfinite, metrics.values())):
            raise DivergenceError(f"the loss is not finite at step {step:,}")
        if step % LOG_INTERVAL_STEPS == 0 or step in (1, self.recipe.steps):
            self.metrics_log.add_metrics(step, metrics)
            means = self.metrics_log.compute_recent_means()
            self._evaluation.update({name: metrics[name] for name in metrics if name not in means})
            self._progress_bar.set_postfix_str(
                _format_metrics({**self._evaluation, **means}), False
            )

    def should_evaluate(self, step: int, count: int) -> bool:
        """True for about `count` evenly spaced logged steps, a few early ones and the last."""
        interval = LOG_INTERVAL_STEPS * math.ceil(self.recipe.steps / count / LOG_INTERVAL_STEPS)
        return step % interval == 0 or step in (1, 10, 30, self.recipe.steps)

    def write_results(self, **results: object) -> None:
        """Writes results.json, which marks the run as finished."""
        self.metrics_log.write_csv()
        totals = {"steps": self.recipe.steps, "train_seconds": round(self._train_seconds, 1)}
        write_json(self.stored_run.path / "results.json", {**totals, **results})

    @contextmanager
    def _show_progress_bar(self) -> Iterator[None]:
        self._progress_bar = tqdm(
            total=self.recipe.steps,
            initial=self.step,
            disable=is_quiet(),
            smoothing=0.1,
            dynamic_ncols=True,
            mininterval=0.5 if sys.stderr.isatty() else 10,
            bar_format="{percentage:3.0f}%|{bar}| {n}/{total}, {remaining} left{postfix}",
        )
        try:
            yield
        finally:
            with suppress(OSError):  # the terminal has closed
                self._progress_bar.close()

    def _try_save_checkpoint(self) -> bool:
        """A failure loses nothing yet: the previous checkpoint stays, and a retry may succeed."""
        try:
            self._save_checkpoint()
        except DivergenceError:
            raise
        except (UserError, OSError) as error:
            logger.warning(f"Step {self.step:,} was not saved, and will be retried: {error}")
            return False
        return True

    def _save_checkpoint(self) -> None:
        now = time.monotonic()
        self._train_seconds += now - self._last_save_time
        self._last_save_time = now
        is_last_step = self.step == self.recipe.steps  # optimizer state is of no use after it
        variables = self._list_model_variables() if is_last_step else tf.global_variables()
        state = TrainingState(self.step, self._train_seconds, self.metrics_log.rows)
        self._checkpoints.save(self._session, state, variables)

    def _list_model_variables(self) -> List[tf.Variable]:
        scopes = set(map(posixpath.dirname, self.inference_graph.weight_shapes))
        return [
            variable
            for variable in tf.global_variables()
            if variable.trainable or posixpath.dirname(variable.op.name) in scopes
        ]


def _format_metrics(metrics: Row) -> str:
    texts = {name: f"{name} {value:.3f}" for name, value in metrics.items()}
    for name in metrics:
        if texts.pop(f"real_{name}", None):
            texts[name] += f" (real {metrics[f'real_{name}']:.3f})"
    return ", ".join(texts.values())
