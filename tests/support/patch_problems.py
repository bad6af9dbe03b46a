"""A patch search with a known answer, for the CPU and CUDA kernels."""

import cv2
import numpy as np

from recsal import _kernels

ORIGIN = (4, 6, 1)


def create_patch_problem():
    """Return features whose cells recur exactly at the offset (70, 9), and the cells' weights."""
    rng = np.random.default_rng(0)
    features = cv2.blur(rng.integers(0, 256, (90, 150, 4), np.uint8), (3, 3))
    features[6:63, 4:61] = features[15:72, 74:131]
    return features, rng.integers(1, 256, (50, 50), np.uint8)


def search_field(features, cell_weights, pass_count, threads=1, to_device=np.asarray):
    source_costs = np.zeros(features.shape[:2], np.uint16)
    source_costs[:, :62] = 0xFFFF
    pixel_weights = np.full(features.shape[:2], 63, np.uint8)
    field = to_device(np.zeros((*cell_weights.shape, 3), np.int32))
    level = to_device(features), to_device(cell_weights), ORIGIN
    costs = to_device(pixel_weights), to_device(source_costs), (62, 0)
    for seed in range(pass_count):
        field = _kernels.search_patches(*level, field, *costs, 4, 75, (0, 0), 0, seed, threads)
    return field
