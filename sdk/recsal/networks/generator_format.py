"""The generator directory format: generator.json, spaces.npz and two ONNX graphs."""

import zipfile
from pathlib import Path
from typing import NamedTuple

import msgspec
import numpy as np

from recsal.array_types import FloatArray, IntArray
from recsal.errors import ModelError
from recsal.networks.card_io import read_card, write_card

FORMAT_VERSION = 1
CARD_FILE_NAME = "generator.json"
SPACES_FILE_NAME = "spaces.npz"
SYNTHESIS_GRAPH_FILE_NAME = "draw.onnx"  # styles -> result
GRADIENT_GRAPH_FILE_NAME = "pullback.onnx"  # styles, weights -> result


class GeneratorCard(msgspec.Struct, frozen=True):
    image_shape: tuple[int, int] = msgspec.field(name="shape")
    checksums: dict[str, int] = msgspec.field(name="files")  # CRC-32 by file name


class LatentSpaces(NamedTuple):
    """The affine map from W to the styles, and the distribution of W."""

    layer_indices: IntArray  # (styles,): the synthesis layer that each style modulates
    style_matrix: FloatArray  # (styles, W)
    style_bias: FloatArray  # (styles,)
    mean_latent: FloatArray  # (W,)
    principal_axes: FloatArray  # (W, W): each column is one standard deviation long


def read_generator_files(directory: Path) -> tuple[GeneratorCard, LatentSpaces]:
    """Read generator.json and spaces.npz.

    Raises:
        ModelError: A file is missing or damaged, or has a later format version.
    """
    card = read_card(directory / CARD_FILE_NAME, GeneratorCard, FORMAT_VERSION, "generator")
    try:
        with np.load(directory / SPACES_FILE_NAME) as arrays:
            spaces = LatentSpaces(
                layer_indices=arrays["layer_of"],
                style_matrix=arrays["matrix"],
                style_bias=arrays["bias"],
                mean_latent=arrays["mean"],
                principal_axes=arrays["axes"],
            )
    except (OSError, EOFError, LookupError, TypeError, ValueError, zipfile.BadZipFile) as error:
        raise ModelError(f"{directory} is not a readable generator directory: {error}") from error
    return card, spaces


def write_generator_card(directory: Path, card: GeneratorCard) -> None:
    write_card(directory / CARD_FILE_NAME, card, FORMAT_VERSION)


def write_latent_spaces(directory: Path, spaces: LatentSpaces) -> None:
    np.savez(
        directory / SPACES_FILE_NAME,
        allow_pickle=False,
        layer_of=spaces.layer_indices,
        matrix=spaces.style_matrix,
        bias=spaces.style_bias,
        mean=spaces.mean_latent,
        axes=spaces.principal_axes,
    )
