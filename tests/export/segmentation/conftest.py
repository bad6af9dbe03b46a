import cv2
import numpy as np
import pytest
import torch
from PIL import Image

from recsal_export.segmentation.network import Segmenter
from recsal_export.segmentation.weights import save_segmenter


@pytest.fixture(scope="session")
def subject_directory(tmp_path_factory):
    """Five photos in DUTS's layout. Each has a red and a green disc, which form its subject."""
    directory = tmp_path_factory.mktemp("subjects")
    for name in ("images", "masks"):
        (directory / name).mkdir()
    for index in range(5):
        photo, mask = np.full((90, 120, 3), 40, np.uint8), np.zeros((90, 120), np.uint8)
        for center, color in (((25, 25 + 8 * index), (255, 0, 0)), ((90, 50), (0, 255, 0))):
            cv2.circle(photo, center, 16, color, -1)
            cv2.circle(mask, center, 16, 255, -1)
        Image.fromarray(photo).save(directory / f"images/{index}.jpg", quality=95, subsampling=0)
        Image.fromarray(mask).save(directory / f"masks/{index}.png")
    return directory


@pytest.fixture(scope="session")
def untrained_directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("untrained")
    torch.manual_seed(0)
    save_segmenter(Segmenter(64, pretrained=False), directory, [])
    return directory
