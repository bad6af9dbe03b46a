"""Digests that identify the input, mask and options of an output."""

import hashlib
import json
from pathlib import Path

from recsal.apps.batch.report import Fingerprint
from recsal.apps.batch.request import BatchRequest
from recsal.apps.jobs import Job
from recsal.apps.options import CropOptions, MaskArgument, ModelOptions, PredictOptions
from recsal.errors import PhotoError
from recsal.networks.model_card import read_model_card
from recsal.networks.segmenter_card import read_segmenter_card


def compute_fingerprint(job: Job, options_digest: str) -> Fingerprint:
    return Fingerprint(hash_file(job.photo), _hash_mask(job.mask), options_digest)


def hash_options(request: BatchRequest) -> str:
    """Hash the options that determine an output. The keys are part of the report format."""
    task, model_options = request.task, request.model_options
    model_id = model_options.name
    if model_options.directory:
        checksums = read_model_card(model_options.directory).files
        model_id = _hash_json(checksums)
    options: dict[str, object] = {
        "model": model_id,
        "precision": model_options.precision,
    }
    if isinstance(task, PredictOptions):
        options |= {"command": "predict", "overlay": task.overlay}
    elif isinstance(task, CropOptions):
        options |= {"command": "crop", "aspect_ratio": task.aspect_ratio}
    else:
        options |= {
            "command": "emphasize" if task.increases_saliency else "reduce",
            "keep": _hash_mask(task.keep),
            "operator": task.operator,
            "target": task.target,
            "strength": task.strength,
            "margin": "auto" if task.margin is None else task.margin,
        }
    if not isinstance(task, PredictOptions):
        output_options = request.output_options
        options |= {
            "segmenter": _get_segmenter_id(model_options),
            "quality": output_options.quality,
            "metadata": output_options.metadata,
        }
    return _hash_json(options)


def hash_file(path: Path) -> str:
    """Return the SHA-256 digest of a regular file. Raises `PhotoError` if it is unreadable."""
    if path.exists() and not path.is_file():  # opening a named pipe would block
        raise PhotoError(f"cannot read {str(path)!r}: it is not a regular file")
    try:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError as error:
        raise PhotoError(f"cannot read {str(path)!r}: {error.strerror}") from error


def hash_bytes(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def _get_segmenter_id(options: ModelOptions) -> str:
    directory = options.segmenter_directory
    return _hash_json(read_segmenter_card(directory).files) if directory else options.segmenter


def _hash_mask(mask: MaskArgument | None) -> str:
    return hash_file(mask) if isinstance(mask, Path) else _hash_json(mask)


def _hash_json(value: object) -> str:
    return hash_bytes(json.dumps(value, sort_keys=True).encode())
