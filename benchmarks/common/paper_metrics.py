"""The four scores of RecSal's paper, each from the network output that was trained for it."""

from concurrent.futures import ThreadPoolExecutor
from itertools import batched
from pathlib import Path

import numpy as np
import torch

from recsal.evaluation import metrics
from recsal.image.resize import resize
from recsal_export.data.samples import read_rgb_image
from recsal_export.data.supervision import compute_fixation_density
from recsal_export.datasets import read_dataset
from recsal_export.datasets.recording import Recording
from recsal_export.modeling.weights import load_network
from recsal_export.onnx_export.graphs import predict_maps

METRIC_NAMES = ("KL", "CC", "SIM", "NSS")
PHOTOS_PER_THREAD = 4  # in one batch


def compute_paper_scores(weights_directory: Path, dataset: Path, device: str = "cpu") -> np.ndarray:
    """Return (photo count, 4) scores on the val split, each at the photo's own size."""
    network = load_network(weights_directory)[0].requires_grad_(False).to(device)
    thread_count, rows = torch.get_num_threads(), []
    with ThreadPoolExecutor(thread_count) as pool:
        for recordings in batched(read_dataset(dataset, "val"), PHOTOS_PER_THREAD * thread_count):
            photos = list(pool.map(read_rgb_image, [item.photo for item in recordings]))
            inputs = np.stack([resize(photo, network.architecture.size) for photo in photos])
            maps = predict_maps(network, torch.from_numpy(inputs).to(device), False).cpu().numpy()
            rows += pool.map(_score_maps, maps, recordings, [photo.shape[:2] for photo in photos])
    return np.array(rows)


def _score_maps(maps: np.ndarray, recording: Recording, shape: tuple[int, int]) -> list[float]:
    kl_map, cc_map, sim_map, nss_map = (resize(plane, shape) for plane in maps)
    density = compute_fixation_density(recording, shape)
    return [
        metrics.kl(kl_map, density),
        metrics.cc(cc_map, density),
        metrics.sim(sim_map, density),
        metrics.nss(nss_map, recording.get_fixations(shape)),
    ]
