"""Runs batches of any size through CUDA graphs of fixed sizes, with double-buffered transfers."""

import threading
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Iterator
from typing import NamedTuple, Protocol

import numpy as np

from recsal.array_types import DeviceArray
from recsal.backends.graph import GraphSpec, HostArray, InputShapes, get_first_input
from recsal.errors import BackendError

CAPTURED_BATCH_SIZES = (1, 8, 64)  # other sizes are padded: each costs a capture and its memory
MAX_CAPTURED_GRAPH_COUNT = 16
HOST_SLOT_COUNT = 2  # host inputs alternate between slots 0 and 1
DEVICE_SLOT = HOST_SLOT_COUNT  # for inputs that are already on the device


class CapturedGraph(Protocol):
    """A CUDA graph for one set of input shapes, with its own device and pinned host buffers."""

    pinned_inputs: dict[str, HostArray]
    pinned_outputs: list[HostArray]

    def launch(self) -> None:
        """Enqueue the upload of `pinned_inputs`, the graph and the download of `pinned_outputs`."""

    def synchronize(self) -> None:
        """Block until the last launch has completed."""

    def run_on_device(self, inputs: dict[str, DeviceArray]) -> list[DeviceArray]:
        """Return new device arrays. `inputs` may be shorter than the captured batch."""


class _Chunk(NamedTuple):
    inputs: dict[str, DeviceArray]
    row_count: int | None  # None if the graph has no batch axis
    padded_shapes: InputShapes
    profile_index: int


class CudaGraphExecutor(ABC):
    def __init__(self, spec: GraphSpec) -> None:
        self._profiles = spec.profiles
        self._captured_graphs: dict[object, CapturedGraph] = {}  # least recently used first
        self._lock = threading.Lock()

    @abstractmethod
    def capture_graph(self, shapes: InputShapes, profile_index: int) -> CapturedGraph: ...

    def concatenate_outputs(self, outputs: list[DeviceArray]) -> DeviceArray:
        return np.concatenate(outputs)

    def __call__(self, **inputs: DeviceArray) -> list[DeviceArray]:
        with self._lock:
            if isinstance(get_first_input(inputs), np.ndarray):
                return self._run_from_host(inputs)
            chunk_outputs = []
            for chunk in self._split_batch(inputs):
                outputs = self._get_captured_graph(chunk, DEVICE_SLOT).run_on_device(chunk.inputs)
                chunk_outputs.append([output[: chunk.row_count] for output in outputs])
        if len(chunk_outputs) == 1:
            return chunk_outputs[0]
        return [self.concatenate_outputs(list(x)) for x in zip(*chunk_outputs, strict=True)]

    def _run_from_host(self, inputs: dict[str, HostArray]) -> list[HostArray]:
        results: list[HostArray] = []
        in_flight: deque[tuple[CapturedGraph, slice]] = deque()
        batch_size, start = len(get_first_input(inputs)), 0

        def collect_oldest_chunk() -> None:
            graph, rows = in_flight[0]
            graph.synchronize()
            if not results:
                for output in graph.pinned_outputs:
                    length = batch_size if self._profiles else len(output)
                    results.append(np.empty((length, *output.shape[1:]), output.dtype))
            for result, output in zip(results, graph.pinned_outputs, strict=True):
                result[rows] = output[: len(result[rows])]
            in_flight.popleft()

        try:
            for index, chunk in enumerate(self._split_batch(inputs)):
                if len(in_flight) == HOST_SLOT_COUNT:
                    collect_oldest_chunk()
                graph = self._get_captured_graph(chunk, index % HOST_SLOT_COUNT)
                for name, array in chunk.inputs.items():
                    graph.pinned_inputs[name][: chunk.row_count] = array
                stop = None if chunk.row_count is None else start + chunk.row_count
                in_flight.append((graph, slice(start, stop)))
                graph.launch()
                start = stop or 0
            while in_flight:
                collect_oldest_chunk()
        finally:
            for graph, _ in in_flight:  # after an exception, the next call reuses these buffers
                graph.synchronize()
        return results

    def _split_batch(self, inputs: dict[str, DeviceArray]) -> Iterator[_Chunk]:
        shapes = {name: tuple(array.shape) for name, array in inputs.items()}
        if not self._profiles:
            yield _Chunk(inputs, None, shapes, 0)
            return
        indices = [index for index, x in enumerate(self._profiles) if x.contains(shapes)]
        if not indices:
            raise BackendError(f"no shape profile of the model contains the input shapes {shapes}")
        batch_size = len(get_first_input(inputs))
        max_batch_size = self._profiles[indices[0]].max_shapes[next(iter(inputs))][0]
        for start in range(0, batch_size, max_batch_size):
            row_count = min(max_batch_size, batch_size - start)
            padded_size = min(x for x in (*CAPTURED_BATCH_SIZES, max_batch_size) if x >= row_count)
            yield _Chunk(
                {name: array[start : start + row_count] for name, array in inputs.items()},
                row_count,
                {name: (padded_size, *shape[1:]) for name, shape in shapes.items()},
                indices[0],
            )

    def _get_captured_graph(self, chunk: _Chunk, slot: int) -> CapturedGraph:
        key, graphs = (tuple(sorted(chunk.padded_shapes.items())), slot), self._captured_graphs
        graph = graphs.pop(key, None) or self.capture_graph(
            chunk.padded_shapes, chunk.profile_index
        )
        graphs[key] = graph
        if len(graphs) > MAX_CAPTURED_GRAPH_COUNT:
            graphs.pop(next(iter(graphs))).synchronize()
        return graph
