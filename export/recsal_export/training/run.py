"""One training run, from dataset directories to a weights file."""

from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path

import torch

from recsal.evaluation.gaze_csv import GazeError
from recsal_export.data.batches import BatchSource, CachedBatches
from recsal_export.data.distillation import Teacher
from recsal_export.data.labeling import Labeler, check_student
from recsal_export.data.online_batches import OnlineDistillationBatches, OnlineRecordedBatches
from recsal_export.data.recorded_samples import load_recorded_samples
from recsal_export.data.samples import TrainingSample, scale_shape
from recsal_export.datasets import list_training_photos, list_validation_names, read_dataset
from recsal_export.datasets.recording import Recording
from recsal_export.datasets.salicon import is_salicon
from recsal_export.modeling.network import RecSal
from recsal_export.modeling.weights import load_network, save_network
from recsal_export.training.checkpoint import CHECKPOINT_FILE_NAME, SALICON_CHECKPOINT_FILE_NAME
from recsal_export.training.config import TrainingConfig
from recsal_export.training.loop import fit_network
from recsal_export.training.run_format import create_history_entry, prepare_run_directory


def run_training(
    config: TrainingConfig, directory: Path, cache_directory: Path, device: torch.device
) -> None:
    """Train a network into `directory`, resuming from its checkpoint if it has one.

    Raises:
        GazeError: A dataset is unreadable or empty, or `directory` belongs to another run.
        ModelError: The initial weights or the teacher's are unreadable.
        RecsalError: Training diverged.
    """
    datasets = {path: read_dataset(path, "train") for path in config.dataset_directories}
    for path, recordings in datasets.items():
        if not recordings:
            raise GazeError(f"{path} has no photos to train on: list them in train.txt")
    torch.manual_seed(config.seed)
    if isinstance(config.initial_network, Path):
        network, history = load_network(config.initial_network, config.input_size)
    else:
        network, history = RecSal(config.initial_network, pretrained=True), []
    if config.crop_scale and (config.is_online or network.architecture.frozen_encoder):
        raise GazeError("--crop-scale cannot be combined with --online or a frozen encoder")
    teacher, teacher_history, teacher_photos = None, None, {}
    if config.teacher_directory:
        teacher, teacher_history = load_network(config.teacher_directory, config.teacher_input_size)
        check_student(teacher, network)
        teacher_photos = _list_teacher_photos(config)
    recordings = [item for path in config.dataset_directories for item in datasets[path]]
    photos = dict.fromkeys(chain((item.photo for item in recordings), *teacher_photos.values()))
    prepare_run_directory(directory, config, recordings, photos)

    factory = _BatchFactory(config, network, cache_directory, device)
    stages: dict[str, list[list[Recording]]] = {
        SALICON_CHECKPOINT_FILE_NAME: [],
        CHECKPOINT_FILE_NAME: [],
    }
    for path in config.dataset_directories:
        is_pretraining = config.hyperparameters.salicon_first and is_salicon(path)
        checkpoint_name = SALICON_CHECKPOINT_FILE_NAME if is_pretraining else CHECKPOINT_FILE_NAME
        stages[checkpoint_name].append(datasets[path])
    step_count = 0
    for checkpoint_name, stage_datasets in stages.items():
        if teacher and checkpoint_name == CHECKPOINT_FILE_NAME:
            batches = factory.create_distillation_batches(stage_datasets, teacher, teacher_photos)
        elif stage_datasets:
            batches = factory.create_recorded_batches(stage_datasets)
        else:
            continue
        checkpoint_path = directory / checkpoint_name
        step_count += fit_network(
            network, batches, config.hyperparameters, checkpoint_path, config.seed, device
        )
    entry = create_history_entry(config, datasets, teacher_history, teacher_photos, step_count)
    save_network(network, directory, [*history, entry])


@dataclass(frozen=True)
class _BatchFactory:
    """Creates cached or online batches, as `config` specifies."""

    config: TrainingConfig
    network: RecSal
    cache_directory: Path
    device: torch.device

    def create_recorded_batches(self, datasets: list[list[Recording]]) -> BatchSource:
        config = self.config
        if not config.is_online:
            return self._create_cached_batches(datasets, [])
        recordings, batch_size = list(chain(*datasets)), config.hyperparameters.batch_size
        return OnlineRecordedBatches(recordings, self.network, batch_size, config.seed, self.device)

    def create_distillation_batches(
        self, datasets: list[list[Recording]], teacher: RecSal, photos: dict[Path, list[Path]]
    ) -> BatchSource:
        config, student, device = self.config, self.network, self.device
        if config.is_online:
            directories = (*config.dataset_directories, *config.unlabeled_directories)
            return OnlineDistillationBatches(
                [photo for path in directories for photo in photos.get(path, [])],
                Labeler(teacher, student, device),
                student,
                config.hyperparameters.batch_size,
                config.seed,
                device,
            )
        samples = Teacher(
            teacher, student, self.cache_directory, device
        ).create_distillation_samples(
            list(photos.values()), config.synthetic_view_count, config.seed
        )
        return self._create_cached_batches(datasets, samples)

    def _create_cached_batches(
        self, datasets: list[list[Recording]], labeled_samples: list[TrainingSample]
    ) -> BatchSource:
        samples = []
        for recordings in datasets:
            samples += load_recorded_samples(
                recordings, self.network, self.cache_directory, self.device
            )
        samples += labeled_samples
        if scale := self.config.crop_scale:
            multiple = self.network.multiple
            samples = [
                replace(sample, input_shape=scale_shape(sample.input_shape, scale, multiple))
                for sample in samples
            ]
        hyperparameters = self.config.hyperparameters
        return CachedBatches(
            samples,
            hyperparameters.batch_size,
            self.config.seed,
            hyperparameters.augment,
        )


def _list_teacher_photos(config: TrainingConfig) -> dict[Path, list[Path]]:
    """List each directory's photos, except unlabeled ones that are in any validation split."""
    directories = (*config.dataset_directories, *config.unlabeled_directories)
    # Datasets overlap: SALICON's photos come from COCO, as many unlabeled ones do.
    validation_names = {name for path in directories for name in list_validation_names(path)}
    return {
        path: [
            photo
            for photo in list_training_photos(path)
            if path in config.dataset_directories or photo.name not in validation_names
        ]
        for path in (config.unlabeled_directories if config.skips_dataset_labels else directories)
    }
