"""run.json, which ties a run directory to its settings and data, and a run's history entry."""

import json
import zlib
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from recsal.evaluation.gaze_csv import GazeError
from recsal.utils.atomic_write import atomic_write
from recsal_export.data.cache import compute_file_digest
from recsal_export.datasets.recording import Recording
from recsal_export.modeling.architecture import serialize_architecture
from recsal_export.modeling.weights import TrainingHistory
from recsal_export.training.config import Hyperparameters, TrainingConfig

RUN_FILE_NAME = "run.json"


def prepare_run_directory(
    directory: Path, config: TrainingConfig, recordings: Iterable[Recording], photos: Iterable[Path]
) -> None:
    """Write run.json or, if training in `directory` has started, check that it matches.

    Args:
        directory: The run directory, which is created if it is missing.
        config: The run's settings.
        recordings: The fixations that the run trains on.
        photos: Every photo that it reads.

    Raises:
        GazeError: `directory` contains a model, or a run with other data or settings.
    """
    fixation_checksums = [(item.photo.name, item.compute_checksum()) for item in recordings]
    fields = _serialize_config(config) | {
        "data_checksum": zlib.crc32(repr(fixation_checksums).encode()),
        "photo_checksum": zlib.crc32("".join(map(compute_file_digest, photos)).encode()),
    }
    match_run_file(directory, fields)


def match_run_file(directory: Path, fields: dict[str, Any]) -> None:
    """Write `fields` as run.json, or raise `GazeError` if `directory` has another run or model."""
    text, path = json.dumps(fields, indent=1), directory / RUN_FILE_NAME
    has_weights = any(directory.glob("*.safetensors"))
    if path.exists() and (has_weights or any(directory.glob("*.pt"))):
        # Runs written by recsal 0.1 have no photo checksum.
        stored_fields = {"photo_checksum": fields["photo_checksum"]} | json.loads(path.read_bytes())
        expected_fields = json.loads(text)
        if keys := [
            key
            for key in expected_fields | stored_fields
            if stored_fields.get(key) != expected_fields.get(key)
        ]:
            raise GazeError(
                f"{directory} contains a run with other data or settings ({', '.join(keys)} in "
                f"{RUN_FILE_NAME}): choose another output directory"
            )
    elif has_weights:
        raise GazeError(
            f"{directory} contains a model, which training would replace: "
            "choose another output directory"
        )
    else:
        directory.mkdir(parents=True, exist_ok=True)
        with atomic_write(path, overwrite=True) as file:
            file.write(text.encode())


def create_history_entry(
    config: TrainingConfig,
    datasets: dict[Path, list[Recording]],
    teacher_history: TrainingHistory | None,
    teacher_photos: dict[Path, list[Path]],
    step_count: int,
) -> dict[str, Any]:
    """Describe the run for the weights' metadata and the model card."""
    entry: dict[str, Any] = {
        "fixations": {path.resolve().name: len(items) for path, items in datasets.items()},
        "schedule": serialize_hyperparameters(config.hyperparameters),
        "seed": config.seed,
    } | _serialize_input_options(config)
    if config.hyperparameters.max_seconds:
        entry["completed_steps"] = step_count
    if teacher_history is None:
        return entry
    if config.is_online:  # it trains on the teacher's labels alone
        entry["fixations"] = {}
    return entry | {
        "teacher": teacher_history,
        "teacher_labelled": {
            path.resolve().name: len(photos) for path, photos in teacher_photos.items()
        },
        "altered_views": config.synthetic_view_count,
    }


def _serialize_config(config: TrainingConfig) -> dict[str, Any]:
    network = config.initial_network
    return {
        "data": [str(path.resolve()) for path in config.dataset_directories],
        "start": str(network.resolve())
        if isinstance(network, Path)
        else serialize_architecture(network),
        "schedule": serialize_hyperparameters(config.hyperparameters),
        "seed": config.seed,
        "teacher": config.teacher_directory and str(config.teacher_directory.resolve()),
        "photos": [str(path.resolve()) for path in config.unlabeled_directories],
        "views": config.synthetic_view_count,
    } | _serialize_input_options(config)


def _serialize_input_options(config: TrainingConfig) -> dict[str, Any]:
    return _omit_unset_fields(
        {
            "size": config.input_size,
            "teacher_size": config.teacher_input_size,
            "crop_scale": config.crop_scale,
            "skip_dataset_labels": config.skips_dataset_labels,
            "online": config.is_online,
        }
    )


def _omit_unset_fields(fields: dict[str, Any]) -> dict[str, Any]:
    """A run that does not use these options has the same run.json as one without them."""
    return {key: value for key, value in fields.items() if value}


def serialize_hyperparameters(hyperparameters: Hyperparameters) -> dict[str, Any]:
    return {
        "epochs": hyperparameters.epochs,
        "batch_size": hyperparameters.batch_size,
        "learning_rate": hyperparameters.learning_rate,
        "optimiser": hyperparameters.optimizer,
        "encoder_rate": hyperparameters.encoder_learning_rate_scale,
        "weight_decay": hyperparameters.weight_decay,
        "auxiliary_weight": hyperparameters.auxiliary_loss_weight,
        "hint_weight": hyperparameters.feature_loss_weight,
        "dropout": hyperparameters.dropout,
        "augment": hyperparameters.augment,
        "light": hyperparameters.freeze_stem_and_depthwise,
        "salicon_first": hyperparameters.salicon_first,
    } | _omit_unset_fields(
        {
            "density_weight": hyperparameters.density_loss_weight,
            "max_seconds": hyperparameters.max_seconds,
        }
    )
