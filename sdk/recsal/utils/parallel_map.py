"""Lazy, ordered, parallel mapping over an iterable, with bounded prefetching."""

import os
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from typing import Literal

from recsal.errors import Cancelled, RecsalError

type ErrorPolicy = Literal["raise", "return"]

MAX_CHANNEL_COUNT = 4
MAX_BATCH_DELAY_S = 0.02
# A result cannot be yielded while the source blocks. After a slow read, pending results are
# awaited for this fraction of its duration, which bounds the loss of throughput.
RESULT_WAIT_FRACTION = 0.1
MIN_SLOW_READ_S = 0.03


def validate_batch_arguments(items: object, errors: ErrorPolicy, name: str = "photos") -> None:
    """Raise unless `items`, the parameter `name`, is a collection and `errors` is a policy."""
    shape: tuple[int, ...] = getattr(items, "shape", ())
    is_image = len(shape) == 2 or (len(shape) == 3 and shape[-1] <= MAX_CHANNEL_COUNT)
    is_file = isinstance(items, str | bytes | bytearray | memoryview | os.PathLike)
    is_iterable = isinstance(items, Iterable) or hasattr(items, "__getitem__")
    if is_image or is_file or not is_iterable:
        raise TypeError(f"{name} must be a list or an iterator, not one {type(items).__name__}")
    if not isinstance(errors, str) or errors not in ("raise", "return"):
        raise ValueError(f"errors must be 'raise' or 'return', got {errors!r}")


def capture_error[Item, Result](
    function: Callable[[Item], Result], item: Item | RecsalError
) -> Result | RecsalError:
    """Return `function(item)` or the `RecsalError` that it raises. An error item is returned."""
    if isinstance(item, RecsalError):
        return item
    try:
        return function(item)
    except RecsalError as error:
        return error


def map_with_prefetch[Item, Result](
    function: Callable[[Item], Result], items: Iterable[Item], worker_count: int
) -> Iterator[Result]:
    """Yield `function(item)` for each item in order, computed on `worker_count` threads.

    `items` is read on the caller's thread. If it raises, the results of all earlier items are
    yielded before the exception propagates.
    """
    pool = ThreadPoolExecutor(worker_count, "recsal")
    pending: deque[Future[Result]] = deque()
    iterator = iter(items)
    try:
        while True:
            read_start = time.monotonic()
            try:
                item = next(iterator)
            except Exception as error:
                while pending:
                    yield pending.popleft().result()
                if isinstance(error, StopIteration):
                    return
                raise
            read_duration_s = time.monotonic() - read_start
            pending.append(pool.submit(function, item))
            del item  # or it would stay in memory while the source produces the next one
            if read_duration_s > MIN_SLOW_READ_S:
                wait(pending, RESULT_WAIT_FRACTION * read_duration_s)
            while pending and (len(pending) > worker_count or pending[0].done()):
                yield pending.popleft().result()
    finally:
        pool.shutdown(wait=False, cancel_futures=True)


def iterate_batches[Item](
    items: Iterable[Item], max_length: int, max_bytes: int, count_bytes: Callable[[Item], int]
) -> Iterator[list[Item]]:
    """Group `items` in order. If the source raises, the partial batch is yielded first.

    A batch ends at `max_length` items, above `max_bytes`, or with the first item that arrives
    after `MAX_BATCH_DELAY_S`, so a slow source yields batches of one.
    """
    iterator = iter(items)
    while True:
        batch: list[Item] = []
        byte_count, deadline = 0, time.monotonic() + MAX_BATCH_DELAY_S
        try:
            while not batch or (
                len(batch) < max_length and byte_count <= max_bytes and time.monotonic() < deadline
            ):
                batch.append(next(iterator))
                byte_count += count_bytes(batch[-1])
        except Exception as error:
            if batch:
                yield batch
            if isinstance(error, StopIteration):
                return
            raise
        yield batch


def apply_error_policy[Result](
    results: Iterable[Result | RecsalError], errors: ErrorPolicy
) -> Iterator[Result | RecsalError]:
    """Yield `results`. An error is raised if `errors` is "raise"; `Cancelled` always is."""
    for result in results:
        if isinstance(result, Cancelled) or (errors == "raise" and isinstance(result, RecsalError)):
            raise result
        yield result
