"""SAM 2.1: an image encoder whose result is cached, and a prompt decoder."""

import hashlib
from enum import IntEnum
from pathlib import Path

import numpy as np

from recsal.array_types import FloatArray, RgbImage
from recsal.backends.config import BackendConfig
from recsal.backends.graph import GraphSpec, HostArray
from recsal.backends.session import InferenceSession, translate_backend_errors
from recsal.image.resize import resize
from recsal.networks.graph_specs import create_sample_photo
from recsal.networks.prompt import Prompt
from recsal.networks.segmenter_card import (
    DECODER_GRAPH_FILE_NAME,
    ENCODER_GRAPH_FILE_NAME,
    SegmenterCard,
)
from recsal.utils.lru_cache import insert_entry

FEATURE_NAMES = ("fine_features", "middle_features", "coarse_features")
EMBEDDING_CACHE_SIZE = 4  # photos; each embedding takes 16 MiB

type Embedding = dict[str, HostArray]


class PointLabel(IntEnum):
    EXCLUDED = 0
    INCLUDED = 1
    BOX_START = 2
    BOX_END = 3


class Sam2Network:
    """The encoder runs on `config`'s backend.

    The decoder runs on the CPU: its point count varies, and the GPU backends need fixed shapes.
    """

    def __init__(self, directory: Path, card: SegmenterCard, config: BackendConfig) -> None:
        self._shape = card.size, card.size
        encoder_spec = GraphSpec(
            directory / ENCODER_GRAPH_FILE_NAME,
            lambda: {"photos": create_sample_photo(self._shape)[None]},
        )
        self._encoder = InferenceSession(
            {ENCODER_GRAPH_FILE_NAME: encoder_spec}, card.files, config
        )
        self._decoder = InferenceSession(
            {DECODER_GRAPH_FILE_NAME: GraphSpec(directory / DECODER_GRAPH_FILE_NAME, dict)},
            {},  # the encoder's session verifies every file
            BackendConfig(threads=config.threads),
        )
        self._embedding_cache: dict[bytes, Embedding] = {}

    def encode_image(self, image: RgbImage) -> Embedding:
        """Return the embedding of `image`. The cache key is a digest of the pixels."""
        pixels = np.ascontiguousarray(resize(image, self._shape))
        key = hashlib.sha256(pixels.data).digest()
        if (embedding := self._embedding_cache.get(key)) is None:
            with translate_backend_errors(self._encoder.config.backend):
                features = self._encoder[ENCODER_GRAPH_FILE_NAME](photos=pixels[None])
            embedding = dict(zip(FEATURE_NAMES, features, strict=True))
        self._embedding_cache = insert_entry(
            self._embedding_cache, key, embedding, EMBEDDING_CACHE_SIZE
        )
        return embedding

    def predict_masks(self, image: RgbImage, prompt: Prompt) -> tuple[FloatArray, FloatArray]:
        """Return (4, h, w) mask logits over the whole `image`, and their (4,) predicted IoUs.

        Mask 0 answers an unambiguous prompt. The others are the alternatives for a single click.
        """
        included, excluded, box = prompt
        points = [(x + 0.5, y + 0.5) for x, y in (*included, *excluded)]
        labels = [PointLabel.INCLUDED] * len(included) + [PointLabel.EXCLUDED] * len(excluded)
        if box is not None:
            points = [box[:2], box[2:], *points]
            labels = [PointLabel.BOX_START, PointLabel.BOX_END, *labels]
        coordinates = np.divide(points, image.shape[1::-1]) * self._shape - 0.5
        embedding = self.encode_image(image)
        with translate_backend_errors("cpu"):
            logits, ious = self._decoder[DECODER_GRAPH_FILE_NAME](
                points=coordinates.astype(np.float32),
                labels=np.array(labels, np.int64),
                **embedding,
            )
        return logits, ious
