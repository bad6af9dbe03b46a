"""A saliency model: its card, and an inference session for its prediction and gradient graphs."""

import os
import re
import shlex
from dataclasses import replace
from functools import cache, cached_property
from pathlib import Path
from typing import Any

import cv2
import pyvips

from recsal.array_types import DeviceArray
from recsal.backends.config import BackendConfig
from recsal.backends.device import CpuDevice, select_device
from recsal.backends.session import InferenceSession, translate_backend_errors
from recsal.errors import ModelError
from recsal.networks.graph_specs import create_gradient_spec, create_prediction_spec
from recsal.networks.model_card import (
    GRADIENT_GRAPH_FILE_NAME,
    INT8_PREDICTION_GRAPH_FILE_NAME,
    PREDICTION_GRAPH_FILE_NAME,
    ModelCard,
    read_model_card,
)
from recsal.networks.model_registry import PREDICTORS, SEGMENTERS
from recsal.networks.segmentation_model import SegmentationModel


class Model:
    """A saliency model, as `load_model` returns it. It is thread-safe and picklable.

    Attributes:
        directory: The model directory.
        card: The input requirements and the provenance of the model.
        session: The graphs, which each process loads on first use.
        segmenter: The model that `select`, `find_subject` and `find_distractions` run.
        threads: The number of CPU threads that one call may use.
    """

    def __init__(
        self,
        directory: Path,
        card: ModelCard,
        session: InferenceSession,
        segmenter: SegmentationModel,
        is_worker: bool = False,
    ) -> None:
        self.directory, self.card, self.session = directory, card, session
        self.segmenter = segmenter
        self.threads = 1 if is_worker else session.threads
        self._is_worker = is_worker

    @property
    def backend(self) -> str:
        """The name of the backend in use. The first read resolves "auto"."""
        return self.session.config.backend

    @property
    def precision(self) -> str:
        """The precision of the prediction. The gradient always runs in FP32."""
        return self.session.config.resolved_precision

    @property
    def array_device(self) -> CpuDevice:
        """The device that holds an edit's arrays during optimization."""
        return select_device(self.session.config)

    def __reduce__(self) -> tuple[Any, ...]:
        return _load_directory, (
            self.directory,
            self.session.requested_config,
            self.segmenter.directory,
        )

    def __repr__(self) -> str:
        backend = self.session.requested_config.backend
        return f"<recsal model {self.card.name!r}, backend {backend!r}>"

    def warm_up(self) -> None:
        """Load and run both graphs, so that the first call has no start-up latency.

        Raises:
            ModelError: A file of the model is missing or damaged.
            BackendError: The backend cannot run.
        """
        with translate_backend_errors(self.backend):
            for name, spec in self.session.specs.items():
                self.session[name](**spec.create_inputs())
            self.session.get_jpeg_decoder()

    def predict_maps(self, photos: DeviceArray) -> DeviceArray:
        """Run the prediction graph. On a GPU, concurrent calls share batches.

        Args:
            photos: (N, H, W, 3) uint8 sRGB, where (H, W) is a result of `card.get_input_shape`.

        Returns:
            (N, map count, h, w) float32 of the same array type. Each map sums to 1.

        Raises:
            ModelError: A file of the model is missing or damaged.
            BackendError: The backend cannot run.
        """
        with translate_backend_errors(self.backend):
            return self.session.get_batched_graph(PREDICTION_GRAPH_FILE_NAME)(photos=photos)[0]

    def compute_input_gradient(
        self, crops: DeviceArray, weights: DeviceArray
    ) -> tuple[DeviceArray, DeviceArray]:
        """Run the gradient graph.

        Args:
            crops: (N, 3, S, S) float32 sRGB in [0, 1], where S is `card.crop`.
            weights: (N, 1, S, S) float32.

        Returns:
            The (N, 1, S, S) density, whose mean is 1, and the gradient of
            `sum(weights * density)` with respect to `crops`.

        Raises:
            ModelError: A file of the model is missing or damaged.
            BackendError: The backend cannot run.
        """
        # Rounding depends on the batch size, so only workers batch: single edits stay reproducible.
        session, name = self.session, GRADIENT_GRAPH_FILE_NAME
        with translate_backend_errors(self.backend):
            graph = session.get_batched_graph(name) if self._is_worker else session[name]
            density, gradient = graph(crops=crops, weights=weights)
        return density, gradient

    def create_worker_model(self) -> "Model":
        """Return a model for `threads` concurrent callers that each use one thread.

        On a GPU, their gradient evaluations share batches.
        """
        return Model(
            self.directory, self.card, self._worker_session, self._worker_segmenter, is_worker=True
        )

    @cached_property
    def _worker_segmenter(self) -> SegmentationModel:
        if self._worker_session is self.session:
            return self.segmenter
        return SegmentationModel(self.segmenter.directory, self._worker_session.requested_config)

    @cached_property
    def _worker_session(self) -> InferenceSession:
        session = self.session
        if session.config.on_gpu or session.threads == 1:
            return session
        config = replace(session.config, threads=1)
        return InferenceSession(session.specs, session.checksums, config)


def load_model(
    name: str | os.PathLike[str] = "fast",
    *,
    segmenter: str | os.PathLike[str] = "fast",
    backend: str = "auto",
    device: int | str = 0,
    precision: str = "auto",
    threads: int | None = None,
    cache_dir: str | os.PathLike[str] | None = None,
) -> Model:
    """Load a saliency model. Its graphs are loaded on first use, or by `Model.warm_up`.

    Args:
        name: "fast", "accurate", or a directory that `recsal-export onnx` wrote.
        segmenter: "fast", "accurate" (SAM 2.1 tiny), or a segmenter directory.
        backend: "cpu", "tensorrt", "torch" or "cuda". "auto" selects the fastest one that runs.
        device: A GPU index, "cuda", "cuda:N" or "cpu".
        precision: "fp32", "fp16" or "int8". "auto" is "fp16" on a GPU and "fp32" on the CPU.
        threads: The CPU thread count, by default that of the usable CPUs, up to 8. If given, it
            also sets the process-wide thread counts of OpenCV and libvips.
        cache_dir: The directory for "accurate" and for TensorRT engines.

    Returns:
        A model for the `model` parameter of the other calls.

    Raises:
        ModelError: The model is missing, damaged or from a later release.
        BackendError: `backend`, `device` or `precision` is invalid or unavailable.
        TypeError: `name`, `segmenter` or `cache_dir` is not a string or a path.
        ValueError: `threads` is not a positive integer.
    """
    for key, value in (("name", name), ("segmenter", segmenter)):
        if not isinstance(value, str | os.PathLike):
            raise TypeError(f"{key} must be 'fast', 'accurate' or a directory path, got {value!r}")
    if match := re.fullmatch(r"cpu|cuda(?::(\d+))?", str(device)):  # accepts a torch.device
        device = "cpu" if match[0] == "cpu" else int(match[1] or 0)
    config = BackendConfig(backend, device, precision, threads, cache_dir)
    directory = PREDICTORS.resolve_directory(name, cache_dir)
    return _load_directory(directory, config, SEGMENTERS.resolve_directory(segmenter, cache_dir))


def resolve_model(model: Model | None) -> Model:
    """Return `model`, or for None the shared "fast" model on the CPU."""
    if model is None:
        return _get_default_model()
    if not isinstance(model, Model):
        raise ModelError(f"model must be a result of load_model(), got {type(model).__name__}")
    return model


def _load_directory(directory: Path, config: BackendConfig, segmenter_directory: Path) -> Model:
    card = read_model_card(directory)
    filename = (
        INT8_PREDICTION_GRAPH_FILE_NAME
        if config.precision == "int8"
        else PREDICTION_GRAPH_FILE_NAME
    )
    if filename not in card.files:
        raise ModelError(
            f"the model has no {filename}: `recsal-export onnx {shlex.quote(str(directory))} "
            "--int8 PHOTOS -o DIRECTORY` writes a copy that has it"
        )
    specs = {
        PREDICTION_GRAPH_FILE_NAME: create_prediction_spec(directory / filename, card),
        GRADIENT_GRAPH_FILE_NAME: create_gradient_spec(directory / GRADIENT_GRAPH_FILE_NAME, card),
    }
    session = InferenceSession(specs, card.files, config)
    if config.threads:
        # These libraries have only process-wide settings, which default to every core.
        cv2.setNumThreads(session.threads)
        pyvips.concurrency_set(session.threads)
    return Model(directory, card, session, SegmentationModel(segmenter_directory, config))


@cache
def _get_default_model() -> Model:
    return load_model(backend="cpu")
