"""Batching of concurrent calls from several threads."""

import threading
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from recsal.array_types import DeviceArray
from recsal.backends.graph import Graph, get_first_input
from recsal.photo.tensors import is_tensor

MAX_MERGED_CALL_BATCH_SIZE = 8  # a larger call gains less from merging than the copy costs

type GraphInputs = dict[str, DeviceArray]


@dataclass(eq=False)
class _PendingCall[Request, Result]:
    request: Request
    key: object
    result: tuple[Result] | None = None


class DynamicBatcher[Request, Result]:
    """Processes the requests that arrive during one batch as the next batch. It adds no delay."""

    def __init__(self, process_batch: Callable[[list[Request]], list[Result]]) -> None:
        self._process_batch, self._lock = process_batch, threading.Lock()
        self._pending_calls: list[_PendingCall[Request, Result]] = []

    @property
    def pending_count(self) -> int:
        return len(self._pending_calls)

    def process_request(self, request: Request, key: object = None) -> Result:
        """Return the result for `request`. Only requests with equal `key` share a batch."""
        call = _PendingCall[Request, Result](request, key)
        self._pending_calls.append(call)
        try:
            with self._lock:
                if call.result is None:
                    self._process_pending_calls(key)
        finally:
            self._pending_calls.remove(call)
        assert call.result is not None
        return call.result[0]

    def _process_pending_calls(self, key: object) -> None:
        calls = [x for x in self._pending_calls.copy() if x.result is None and x.key == key]
        results = self._process_batch([call.request for call in calls])
        for call, result in zip(calls, results, strict=True):
            call.result = (result,)


class BatchedGraph:
    """A graph that concatenates the inputs of concurrent calls along axis 0."""

    def __init__(self, graph: Graph) -> None:
        self._graph, self.batcher = graph, DynamicBatcher(self._run_calls)

    def __call__(self, **inputs: DeviceArray) -> list[DeviceArray]:
        first_input = get_first_input(inputs)
        # A tensor is ordered on its caller's CUDA stream, so another thread must not read it.
        if is_tensor(first_input) or len(first_input) > MAX_MERGED_CALL_BATCH_SIZE:
            return self._graph(**inputs)
        key = [(type(array), array.shape[1:]) for array in inputs.values()]
        return self.batcher.process_request(inputs, key)

    def _run_calls(self, calls: list[GraphInputs]) -> list[list[DeviceArray]]:
        if len(calls) == 1:
            return [self._graph(**calls[0])]
        outputs = self._graph(**{x: np.concatenate([call[x] for call in calls]) for x in calls[0]})
        results, start = [], 0
        for call in calls:
            stop = start + len(get_first_input(call))
            # A view would keep the whole batch in memory.
            results.append([output[start:stop].copy() for output in outputs])
            start = stop
        return results
