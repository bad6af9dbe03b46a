"""The graphs of a model directory on one backend, loaded on first use in each process."""

import os
import threading
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

from recsal.backends.config import BackendConfig, get_usable_thread_count
from recsal.backends.dynamic_batching import BatchedGraph
from recsal.backends.graph import Graph, GraphSpec
from recsal.errors import BackendError, ModelError, RecsalError

if TYPE_CHECKING:
    from recsal.backends.jpeg_decoding import JpegDecoder

AUTO_BACKEND_ORDER = ("tensorrt", "torch", "cuda")  # fastest first


def compute_checksum(path: Path) -> int:
    try:
        return zlib.crc32(path.read_bytes())
    except OSError as error:
        raise ModelError(f"cannot read {path}: {error.strerror}") from error


@dataclass
class _ProcessState:
    lock: threading.RLock = field(default_factory=threading.RLock)
    config: BackendConfig | None = None
    graphs: dict[str, Graph] = field(default_factory=dict)
    batched_graphs: dict[str, Graph] = field(default_factory=dict)


class InferenceSession:
    """Maps graph names to executable graphs. Thread-safe, and usable after a fork.

    Attributes:
        specs: The specification of each graph, by name.
        checksums: The expected CRC-32 of each file in the graphs' directory, by file name.
        requested_config: The caller's options, whose backend may be "auto".
        threads: The number of CPU threads for one call.
    """

    def __init__(
        self, specs: dict[str, GraphSpec], checksums: dict[str, int], config: BackendConfig
    ) -> None:
        self.specs, self.checksums = specs, checksums
        self.threads = int(config.threads or get_usable_thread_count())
        self.requested_config = config
        if config.backend != "auto":
            config.check_availability()
        self._states_by_pid: dict[int, _ProcessState] = {}

    @property
    def config(self) -> BackendConfig:
        """The options in effect. The first read resolves "auto" by running each backend."""
        state = self._get_process_state()
        with state.lock:
            if state.config is None:
                state.config = self._resolve_backend(state)
        return state.config

    def __getitem__(self, name: str) -> Graph:
        state, config = self._get_process_state(), self.config
        with state.lock:
            if name not in state.graphs:
                if not state.graphs:
                    self._verify_checksums()
                state.graphs[name] = self._load_graph(self.specs[name], config)
        return state.graphs[name]

    def get_batched_graph(self, name: str) -> Graph:
        """Return the graph `name`. On a GPU, concurrent calls of the result share batches."""
        if not self.config.on_gpu:
            return self[name]
        graphs = self._get_process_state().batched_graphs
        return graphs.get(name) or graphs.setdefault(name, BatchedGraph(self[name]))

    def get_jpeg_decoder(self) -> "JpegDecoder | None":
        """Return the GPU's JPEG decoder, or None on the CPU or without TorchCodec."""
        return _create_jpeg_decoder(self.config.device) if self.config.on_gpu else None

    def _get_process_state(self) -> _ProcessState:
        pid = os.getpid()
        return self._states_by_pid.get(pid) or self._states_by_pid.setdefault(pid, _ProcessState())

    def _resolve_backend(self, state: _ProcessState) -> BackendConfig:
        requested = replace(self.requested_config, threads=self.threads)
        if requested.backend != "auto":
            return requested
        for backend in AUTO_BACKEND_ORDER if requested.device != "cpu" else ():
            config = replace(requested, backend=backend, builds_engines=False)
            with suppress(BackendError):
                candidate = InferenceSession(self.specs, self.checksums, config)
                with translate_backend_errors(backend):
                    for name, spec in self.specs.items():
                        candidate[name](**spec.create_inputs())
                state.graphs = {name: candidate[name] for name in self.specs}
                return config
        config = replace(requested, backend="cpu")
        config.check_availability()
        return config

    def _load_graph(self, spec: GraphSpec, config: BackendConfig) -> Graph:
        precision = spec.select_precision(config.resolved_precision)
        with translate_backend_errors(config.backend):
            if config.backend == "torch":
                from recsal.backends.pytorch.executor import load_torch_graph

                return load_torch_graph(spec, precision, config.device)
            if config.backend == "tensorrt":
                from recsal.backends.tensorrt.executor import TensorRtExecutor

                return TensorRtExecutor(spec, precision, config, self.checksums)
            from recsal.backends.onnx_runtime import OnnxRuntimeCudaGraph, OnnxRuntimeGraph

            if config.backend == "cuda":
                return OnnxRuntimeCudaGraph(spec, precision, int(config.device))
            return OnnxRuntimeGraph(spec.path, self.threads)

    def _verify_checksums(self) -> None:
        """Detect damaged weights, which the backends would load without an error."""
        directory = next(iter(self.specs.values())).path.parent
        for name, expected in self.checksums.items():
            if (actual := compute_checksum(path := directory / Path(name).name)) != expected:
                raise ModelError(
                    f"{path} is damaged or was replaced: its CRC-32 is {actual}, "
                    f"but its card records {expected}"
                )


@cache
def _create_jpeg_decoder(device_index: int) -> "JpegDecoder | None":
    if not (find_spec("torch") and find_spec("torchcodec")):
        return None
    from recsal.backends.jpeg_decoding import JpegDecoder

    return JpegDecoder(f"cuda:{device_index}")


@contextmanager
def translate_backend_errors(backend: str) -> Iterator[None]:
    """Re-raise a library's exception as a one-line `BackendError`."""
    try:
        yield
    except RecsalError:
        raise
    except Exception as error:  # the GPU libraries' exceptions have no narrower base class
        reason = str(error).strip().partition("\n")[0] or type(error).__name__
        raise BackendError(f"the {backend!r} backend cannot run: {reason}") from error
