"""The `recsal-export` subcommands that need PyTorch."""

import logging
import runpy
import sys
from argparse import Namespace
from dataclasses import replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import torch

import recsal
from recsal.apps.cli.photo_commands import validate_output_path
from recsal.backends.config import get_cache_directory
from recsal.networks.model_card import (
    CARD_FILE_NAME,
    GRADIENT_GRAPH_FILE_NAME,
    INT8_PREDICTION_GRAPH_FILE_NAME,
    PREDICTION_GRAPH_FILE_NAME,
)
from recsal.networks.model_registry import BUNDLED_MODELS_DIRECTORY, PREDICTORS, SEGMENTERS
from recsal_export.cli.segmenter_commands import (
    create_segmenter_config,
    export_segmenter,
    label_photos,
)
from recsal_export.datasets import list_training_photos
from recsal_export.datasets.salicon import TEMPORAL_STEP_COUNT, is_salicon
from recsal_export.evaluation import evaluate_predictor, format_score_table
from recsal_export.modeling.architecture import Architecture
from recsal_export.modeling.weights import WEIGHTS_FILE_NAME
from recsal_export.onnx_export.generator_directory import write_generator
from recsal_export.onnx_export.model_directory import write_model
from recsal_export.onnx_export.sam2_directory import write_sam2_segmenter
from recsal_export.onnx_export.standalone import write_standalone_graph
from recsal_export.segmentation.run import train_segmenter
from recsal_export.segmentation.weights import has_segmenter_weights
from recsal_export.training.config import TrainingConfig
from recsal_export.training.presets import (
    FINE_TUNING_HYPERPARAMETERS,
    PRESETS,
    override_architecture,
)
from recsal_export.training.run import run_training

MODEL_FILE_NAMES = (
    CARD_FILE_NAME,
    GRADIENT_GRAPH_FILE_NAME,
    INT8_PREDICTION_GRAPH_FILE_NAME,
    PREDICTION_GRAPH_FILE_NAME,
    WEIGHTS_FILE_NAME,
)
HYPERPARAMETER_OPTION_NAMES = (
    "epochs",
    "batch_size",
    "learning_rate",
    "encoder_learning_rate_scale",
    "density_loss_weight",
    "max_seconds",
)

logging.getLogger("timm").setLevel(logging.ERROR)  # it warns about the classifier's unused weights


def train_network(options: Namespace) -> None:
    directory, device = options.output, _resolve_device(options.device)
    initial = _resolve_weights_directory(options.initial_model) if options.initial_model else None
    if options.preset == "segmenter" or (initial and has_segmenter_weights(initial)):
        overrides = _collect_overrides(options, *HYPERPARAMETER_OPTION_NAMES)
        train_segmenter(create_segmenter_config(options, initial, overrides), directory, device)
    elif options.labels:
        raise recsal.RecsalError("--labels applies only to a segmenter: pass --preset segmenter")
    else:
        config = _create_training_config(options)
        run_training(config, directory, options.cache or directory / "cache", device)
    print(f"Trained. To make {directory} a model that recsal loads: recsal-export onnx {directory}")


def evaluate_model(options: Namespace) -> None:
    predictor = partial(recsal.predict, model=recsal.load_model(options.model, backend="cpu"))
    rows = {str(path): evaluate_predictor(predictor, path, options.split) for path in options.data}
    print(format_score_table(rows))


def export_model(options: Namespace) -> None:
    if options.standalone:
        return _export_standalone_graph(options)
    source, directory, overwrite = (
        _resolve_weights_directory(options.model),
        options.output,
        options.overwrite,
    )
    if directory is None and options.model in ("fast", "segmenter"):
        raise recsal.RecsalError(
            f"{options.model} is already exported: pass -o DIRECTORY to write a copy"
        )
    if has_segmenter_weights(source):
        return export_segmenter(options, source)
    if directory is None and options.model == "accurate":
        directory, overwrite = get_cache_directory() / PREDICTORS.accurate_directory_name, True
    directory = directory or source
    calibration_photos = list_training_photos(options.int8) if options.int8 else []
    write_model(
        source,
        directory,
        directory.resolve().name,
        options.data,
        overwrite,
        options.size,
        calibration_photos,
    )
    print(f"Wrote {directory}; both graphs agree with PyTorch.")


def export_generator(options: Namespace) -> None:
    file, _, name = options.module.rpartition(":")
    sys.path.insert(0, str(Path(file).parent))  # as `python FILE` does
    if name not in (module_globals := runpy.run_path(file) if file else {}):
        raise recsal.ModelError(
            f"expected FILE.py:NAME, with NAME defined in FILE, got {options.module}"
        )
    write_generator(module_globals[name](), options.output, options.overwrite)
    print(f"Wrote {options.output}; both graphs agree with PyTorch.")


def export_sam2(options: Namespace) -> None:
    directory = options.output or get_cache_directory() / SEGMENTERS.accurate_directory_name
    write_sam2_segmenter(options.source, directory, options.overwrite or not options.output)
    print(f"Wrote {directory}; both graphs agree with PyTorch.")


COMMANDS = {
    "train": train_network,
    "label": lambda options: label_photos(options, _resolve_device(options.device)),
    "evaluate": evaluate_model,
    "onnx": export_model,
    "sam2": export_sam2,
    "generator": export_generator,
}


def _export_standalone_graph(options: Namespace) -> None:
    source, path = _resolve_weights_directory(options.model), options.output
    if has_segmenter_weights(source):
        raise recsal.RecsalError("--standalone does not apply to a segmenter")
    if path is None or path.is_dir():
        raise recsal.RecsalError("--standalone writes one file: pass -o FILE.onnx")
    if options.data:
        raise recsal.RecsalError("--standalone writes no card for scores: remove --data")
    if path.resolve().parent == source.resolve() and path.name in MODEL_FILE_NAMES:
        raise recsal.RecsalError(f"the output {str(path)!r} is a file of the model: choose another")
    validate_output_path(path, options.overwrite)
    with TemporaryDirectory() as temporary_directory:
        if options.size or options.int8 or not (source / PREDICTION_GRAPH_FILE_NAME).exists():
            photos = list_training_photos(options.int8) if options.int8 else []
            name, exported = source.resolve().name, Path(temporary_directory)
            write_model(source, exported, name, size=options.size, calibration_photos=photos)
            source = exported
        write_standalone_graph(
            source, path, overwrite=options.overwrite, is_int8=bool(options.int8)
        )
    print(f"Wrote {path}")


def _create_training_config(options: Namespace) -> TrainingConfig:
    overrides = _collect_overrides(options, "encoder", "head", "supervision", "size", "width")
    initial_network: Architecture | Path
    input_size = None
    if options.initial_model:
        input_size = overrides.pop("size", None)
        if overrides:
            raise recsal.RecsalError(
                f"--from keeps its model's architecture: remove --{min(overrides)}"
            )
        initial_network = _resolve_weights_directory(options.initial_model)
        hyperparameters = FINE_TUNING_HYPERPARAMETERS
    else:
        preset = PRESETS[options.preset]
        initial_network = override_architecture(preset.architecture, **overrides)
        hyperparameters = preset.hyperparameters
        if initial_network.supervision == "temporal" and all(map(is_salicon, options.data)):
            initial_network = replace(initial_network, step_count=TEMPORAL_STEP_COUNT)
    if (options.photos or options.views) and not options.teacher:
        raise recsal.RecsalError("--photos and --views need a --teacher to label them")
    if options.teacher_size and not options.teacher:
        raise recsal.RecsalError("--teacher-size needs a --teacher")
    if options.skip_dataset_labels and not options.photos:
        raise recsal.RecsalError("--skip-dataset-labels needs --photos to label")
    if options.online:
        if options.views:
            raise recsal.RecsalError("--online renders new views for every batch: remove --views")
        hyperparameters = replace(hyperparameters, augment=True, freeze_stem_and_depthwise=False)
    overrides = _collect_overrides(options, *HYPERPARAMETER_OPTION_NAMES)
    return TrainingConfig(
        dataset_directories=options.data,
        initial_network=initial_network,
        hyperparameters=replace(hyperparameters, **overrides),
        seed=options.seed % 2**32,
        teacher_directory=_resolve_weights_directory(options.teacher) if options.teacher else None,
        unlabeled_directories=tuple(options.photos),
        synthetic_view_count=options.views,
        input_size=input_size,
        teacher_input_size=options.teacher_size,
        crop_scale=options.crop_scale,
        skips_dataset_labels=options.skip_dataset_labels,
        is_online=options.online,
    )


def _collect_overrides(options: Namespace, *names: str) -> dict[str, Any]:
    return {name: value for name in names if (value := getattr(options, name)) is not None}


def _resolve_weights_directory(model: str) -> Path:
    is_bundled = model in ("fast", "accurate", "segmenter")
    return BUNDLED_MODELS_DIRECTORY / model if is_bundled else Path(model)


def _resolve_device(name: str) -> torch.device:
    try:
        return torch.empty(1, device=name).device
    except (AssertionError, RuntimeError) as error:
        reason = str(error).splitlines()[0]
        raise recsal.BackendError(f"cannot train on {name!r}: {reason}") from error
