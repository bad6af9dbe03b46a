"""The on-disk cache of training samples. Shards are named by a hash of their inputs' content."""

import hashlib
from collections.abc import Callable, Sequence
from itertools import batched
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import save
from torch import nn
from tqdm import tqdm

from recsal.utils.atomic_write import atomic_write
from recsal_export.data.samples import TrainingSample

SAMPLES_PER_SHARD = 128
PROGRESS_INTERVAL_SECONDS = 5


def compute_file_digest(path: Path) -> str:
    """Hash the content: a replaced file may keep its name, size and modification time."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def compute_weights_digest(module: nn.Module) -> str:
    tensors = {name: tensor.cpu().contiguous() for name, tensor in module.state_dict().items()}
    return hashlib.sha256(save(tensors)).hexdigest()


def load_cached_samples[Source](
    sources: Sequence[Source],
    create_sample: Callable[[Source], TrainingSample],
    get_key: Callable[[Source], object],
    cache_directory: Path,
    description: str,
) -> list[TrainingSample]:
    """Return one sample per source, memory-mapped so that a dataset may exceed RAM.

    Args:
        sources: What to create samples from.
        create_sample: Called for each source of a shard that is not in the cache.
        get_key: The `repr` of its result must cover every input of `create_sample`.
        cache_directory: Runs may share it.
        description: The progress bar's label.
    """
    cache_directory.mkdir(parents=True, exist_ok=True)
    samples: list[TrainingSample] = []
    with tqdm(desc=description, total=len(sources), mininterval=PROGRESS_INTERVAL_SECONDS) as bar:
        for shard in batched(sources, SAMPLES_PER_SHARD):
            digest = hashlib.sha256(repr([get_key(source) for source in shard]).encode())
            path = cache_directory / f"{digest.hexdigest()[:24]}.pt"
            if not path.exists():
                entries = [_serialize_sample(create_sample(source)) for source in shard]
                with atomic_write(path, overwrite=True) as file:
                    torch.save(entries, file)
            samples += map(_deserialize_sample, torch.load(path, mmap=True, weights_only=True))
            bar.update(len(shard))
    return samples


def _serialize_sample(sample: TrainingSample) -> dict[str, Any]:
    return {
        "shape": sample.input_shape,
        "photo": sample.image,
        "targets": sample.targets,
        "hints": sample.teacher_features,
        "features": sample.encoder_features,
    }


def _deserialize_sample(entry: dict[str, Any]) -> TrainingSample:
    return TrainingSample(
        input_shape=entry["shape"],
        image=entry["photo"],
        targets=entry["targets"],
        teacher_features=entry["hints"],
        encoder_features=entry["features"],
    )
