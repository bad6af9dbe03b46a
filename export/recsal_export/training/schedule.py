"""The learning-rate schedule, over a number of steps and an optional limit on wall time."""

import math
import time

WARMUP_FRACTION = 0.03  # of the run


class Schedule:
    """A linear warmup and a cosine decay. Progress is by steps or by time, whichever is ahead.

    Args:
        step_count: The number of steps of a run that does not reach `max_seconds`.
        max_seconds: The limit on the training time, or None.
        elapsed_seconds: The training time before the checkpoint that the run resumes from.
    """

    def __init__(self, step_count: int, max_seconds: float | None, elapsed_seconds: float) -> None:
        self._step_count, self._max_seconds = step_count, max_seconds or math.inf
        self._start_time = time.monotonic() - elapsed_seconds

    @property
    def elapsed_seconds(self) -> float:
        return time.monotonic() - self._start_time

    def is_finished(self, completed_step_count: int) -> bool:
        return completed_step_count >= self._step_count or self.elapsed_seconds >= self._max_seconds

    def compute_learning_rate_scale(self, step: int) -> float:
        position = max(step, min(self.elapsed_seconds / self._max_seconds, 1) * self._step_count)
        warmup = (position + 1) / (WARMUP_FRACTION * self._step_count)
        return min(warmup, (1 + math.cos(math.pi * position / self._step_count)) / 2)
