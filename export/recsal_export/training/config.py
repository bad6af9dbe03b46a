"""The settings of a training run."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from recsal.image.geometry import Shape
from recsal_export.modeling.architecture import Architecture


@dataclass(frozen=True)
class Hyperparameters:
    epochs: float
    batch_size: int
    learning_rate: float
    optimizer: Literal["adamw", "sgd"] = "adamw"
    encoder_learning_rate_scale: float = 1.0
    weight_decay: float = 0.05
    auxiliary_loss_weight: float = 0.3
    feature_loss_weight: float = 8.0  # on the regression of the teacher's features
    dropout: float = 0.0  # of the encoder's output channels
    augment: bool = True
    freeze_stem_and_depthwise: bool = False
    salicon_first: bool = False  # train on SALICON alone, then on the other datasets
    density_loss_weight: float = 0.0  # on KL and CC of the density, the map that users get
    max_seconds: float | None = None  # of training; the learning rate decays to 0 by then


@dataclass(frozen=True)
class TrainingConfig:
    dataset_directories: list[Path]  # a dataset that is listed twice has twice the weight
    initial_network: Architecture | Path  # a new network, or a directory with weights
    hyperparameters: Hyperparameters
    seed: int = 0
    teacher_directory: Path | None = None
    unlabeled_directories: tuple[Path, ...] = ()  # more photos for the teacher to label
    synthetic_view_count: int = 0
    skips_dataset_labels: bool = False  # the teacher labels only `unlabeled_directories`
    input_size: Shape | None = None  # replaces that of the weights in `initial_network`
    teacher_input_size: Shape | None = None
    crop_scale: float | None = None  # of the sides of cached samples' training crops
    is_online: bool = False  # augment and label each batch on the device, with no cache
