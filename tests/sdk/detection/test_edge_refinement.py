import cv2
import numpy as np
import pytest

from recsal.detection.edge_refinement import refine_segment
from recsal.detection.preview import create_analysis_image
from recsal.image.geometry import get_image_box
from recsal.networks.crop_network import Segment
from recsal.photo import read_photo
from recsal.regions.region import rasterize_masks


@pytest.mark.parametrize(("side", "dtype"), [(600, np.uint8), (1500, np.uint8), (1500, np.uint16)])
def test_refine_segment_moves_boundary_to_photo_edge(side, dtype):
    disc = cv2.circle(np.zeros((side, side), np.uint8), (side // 2,) * 2, side // 4, 1, -1) > 0
    colors = (np.array([[0.2, 0.5, 0.2], [0.8, 0.2, 0.2]]) * np.iinfo(dtype).max).astype(dtype)
    photo = read_photo(colors[disc.view(np.uint8)])
    image = create_analysis_image(photo)
    y, x = np.mgrid[:100, :100] - 49.5
    logits = np.float32(26 - np.hypot(x, y))  # one cell outside the disc: 8% more area
    segment = Segment(logits, get_image_box(image.shape), 1, 0)
    mask = rasterize_masks([refine_segment(segment, image, photo)], photo.shape)
    assert (mask ^ disc).sum() < 0.005 * disc.sum()
