"""Training samples from recorded fixations. A frozen encoder's features are precomputed."""

import zlib
from functools import partial
from pathlib import Path

import numpy as np
import torch

from recsal_export.data.augmentation import IDENTITY_TRANSFORM, crop_sample, sample_crop_transform
from recsal_export.data.cache import (
    compute_file_digest,
    compute_weights_digest,
    load_cached_samples,
)
from recsal_export.data.samples import (
    TrainingSample,
    compute_storage_shape,
    compute_target_shape,
    read_rgb_image,
    resize_training_image,
    select_input_shape,
    to_network_input,
)
from recsal_export.data.supervision import create_target_maps
from recsal_export.datasets.recording import Recording
from recsal_export.modeling.network import RecSal
from recsal_export.modeling.precision import create_autocast


def load_recorded_samples(
    recordings: list[Recording], network: RecSal, cache_directory: Path, device: torch.device
) -> list[TrainingSample]:
    """Return one sample per recording or, for a frozen encoder, two: whole, and a mirrored crop."""
    architecture = network.architecture
    target_key = (
        architecture.size,
        architecture.stride,
        network.multiple,
        architecture.supervision,
        architecture.step_count,
        architecture.head == "incremental",
    )

    def get_key(recording: Recording, encoding_key: object = None) -> object:
        photo_key = recording.photo.name, compute_file_digest(recording.photo)
        options = recording.sigma_fraction, recording.starts_on_cross, recording.is_ordered
        return target_key, encoding_key, photo_key, recording.compute_checksum(), options

    if not architecture.frozen_encoder:
        create_sample = partial(_create_sample, network=network)
        return load_cached_samples(
            recordings, create_sample, get_key, cache_directory, "reading photos"
        )

    encoder_digest = compute_weights_digest(network.encoder.eval().to(device))
    samples = []
    for is_cropped in (False, True):
        samples += load_cached_samples(
            recordings,
            partial(_create_encoded_sample, network=network, device=device, is_cropped=is_cropped),
            partial(get_key, encoding_key=(encoder_digest, is_cropped)),
            cache_directory,
            "encoding photos",
        )
    return samples


def _create_sample(recording: Recording, network: RecSal) -> TrainingSample:
    image = read_rgb_image(recording.photo)
    photo_shape = image.shape[0], image.shape[1]
    input_shape = select_input_shape(network, photo_shape)
    target_shape = compute_target_shape(network, input_shape)
    targets = create_target_maps(recording, photo_shape, target_shape, network.architecture)
    image = resize_training_image(image, compute_storage_shape(input_shape))
    return TrainingSample(input_shape, torch.from_numpy(image), torch.from_numpy(targets))


@torch.no_grad()
def _create_encoded_sample(
    recording: Recording, network: RecSal, device: torch.device, is_cropped: bool
) -> TrainingSample:
    rng = np.random.default_rng([zlib.crc32(recording.photo.name.encode()), 1])
    transform = sample_crop_transform(rng, flip=True) if is_cropped else IDENTITY_TRANSFORM
    sample = crop_sample(_create_sample(recording, network), transform)
    with create_autocast(device):
        feature_maps = network.encode(to_network_input(sample.image[None].to(device)))
    sample.encoder_features = [
        features[0].permute(1, 2, 0).bfloat16().contiguous().cpu() for features in feature_maps
    ]
    return sample
