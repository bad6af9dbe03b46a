"""The small segmentation network, which runs on a crop of the image around the object."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from recsal.array_types import DoubleArray, FloatArray, FloatImage, RgbImage
from recsal.backends.config import BackendConfig
from recsal.backends.graph import GraphSpec, HostArray, ShapeProfile
from recsal.backends.session import InferenceSession, translate_backend_errors
from recsal.image.geometry import Box
from recsal.image.resize import resize
from recsal.networks.graph_specs import create_sample_photo
from recsal.networks.prompt import Prompt
from recsal.networks.segmenter_card import SEGMENTATION_GRAPH_FILE_NAME, SegmenterCard

MAX_POINT_COUNT = 8
MAX_BATCH_SIZE = 8
MIN_CROP_DEVIATION = 1.0  # of 255


class Segment(NamedTuple):
    """One object in an image.

    Attributes:
        logits: Positive on the object. They cover `window` at any resolution.
        window: A box in the image. The object has no pixel outside it.
        confidence: The predicted IoU with the true object.
        person_probability: The probability that the object is a person.
    """

    logits: FloatImage
    window: Box
    confidence: float
    person_probability: float


class CropNetwork:
    def __init__(self, directory: Path, card: SegmenterCard, config: BackendConfig) -> None:
        self._shape = card.size, card.size

        def create_inputs() -> dict[str, HostArray]:
            return {
                "crops": create_sample_photo(self._shape)[None],
                "points": np.zeros((1, MAX_POINT_COUNT, 3), np.float32),
                "boxes": np.zeros((1, 4), np.float32),
            }

        shapes = (
            {"crops": (n, *self._shape, 3), "points": (n, MAX_POINT_COUNT, 3), "boxes": (n, 4)}
            for n in (1, 1, MAX_BATCH_SIZE)
        )
        path = directory / SEGMENTATION_GRAPH_FILE_NAME
        spec = GraphSpec(path, create_inputs, (ShapeProfile(*shapes),))
        self._session = InferenceSession({path.name: spec}, card.files, config)

    def segment_windows(
        self, image: RgbImage, windows: Sequence[Box], prompts: Sequence[Prompt]
    ) -> list[Segment]:
        """Run the network once for each window and its prompt, both in pixels of `image`."""
        if not windows:
            return []
        crops = {window: resize(image[window.slices], self._shape) for window in set(windows)}
        points, boxes = zip(*map(_encode_prompt, prompts, windows), strict=True)
        inputs = {
            "crops": np.stack([crops[window] for window in windows]),
            "points": np.stack(points),
            "boxes": np.stack(boxes),
        }
        config, segments = self._session.config, []
        batch_size = MAX_BATCH_SIZE if config.on_gpu else 1  # a CPU's cache holds only one
        with translate_backend_errors(config.backend):
            for start in range(0, len(windows), batch_size):
                batch = {name: x[start : start + batch_size] for name, x in inputs.items()}
                logits, scores = self._session[SEGMENTATION_GRAPH_FILE_NAME](**batch)
                segments += [
                    Segment(values[0], window, *row.tolist())
                    for values, row, window in zip(logits, scores, windows[start:], strict=False)
                ]
        # Training has no uniform crops, so the network predicts spurious objects in them.
        return [
            x._replace(logits=-np.abs(x.logits), confidence=0)
            if _is_uniform(crops[x.window])
            else x
            for x in segments
        ]


def _is_uniform(crop: RgbImage) -> bool:
    return bool(cv2.meanStdDev(crop)[1].max() < MIN_CROP_DEVIATION)


def _encode_prompt(prompt: Prompt, window: Box) -> tuple[FloatArray, FloatArray]:
    """Return the graph's `points` and `boxes` rows, with coordinates in [-1, 1] over `window`."""

    def normalize(coordinates: DoubleArray) -> DoubleArray:
        return np.asarray((coordinates - window[:2]) / window.shape[::-1] * 2 - 1)

    labeled = [(*x, 1) for x in prompt.included] + [(*x, -1) for x in prompt.excluded]
    rows = np.array(labeled, float).reshape(-1, 3)
    rows[:, :2] = normalize(rows[:, :2] + 0.5)
    rows = rows[(np.abs(rows[:, :2]) <= 1).all(1)]
    if len(rows) > MAX_POINT_COUNT:  # an even sample keeps points of both labels
        rows = rows[np.linspace(0, len(rows) - 1, MAX_POINT_COUNT).round().astype(int)]
    points, box = np.zeros((MAX_POINT_COUNT, 3), np.float32), np.zeros(4, np.float32)
    points[: len(rows)] = rows
    if prompt.box is not None:
        box[:] = normalize(np.reshape(prompt.box, (2, 2)).astype(float)).ravel()
    return points, box
