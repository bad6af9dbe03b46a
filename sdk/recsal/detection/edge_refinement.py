"""Upscales a segment to the photo's size, and aligns its boundary with the photo's edges.

In a band around the boundary, a linear classifier between the local foreground and background
colors corrects the mask. It runs at the preview's size, and in a narrower band at full size.
"""

import cv2
import numpy as np

from recsal.array_types import BoolMask, CoverageMask, FloatImage, RgbImage
from recsal.image.geometry import get_image_shape
from recsal.image.morphology import KERNEL_3X3, blur_masked
from recsal.image.resize import resize
from recsal.image.roi import Roi, RoiArray, crop_to_bounds
from recsal.networks.crop_network import Segment
from recsal.photo import Photo

# A cell is one element of a segment's logits.
BAND_RADIUS_CELLS = 2.0
COLOR_SIGMA_CELLS = 3.0
COLOR_NOISE_LEVEL = 40.0  # of 255; a smaller color difference has little effect
MAX_CORRECTION = 100  # of a coverage whose threshold is 127.5
SMOOTHING_SIGMA_PX = 0.8  # at the preview's size


def refine_segment(segment: Segment, image: RgbImage, photo: Photo) -> RoiArray:
    """Return the uint8 mask at `photo`'s size, cropped to its bounds. It may be empty.

    `segment` belongs to `image`, which is a preview of `photo`.
    """
    logits, window = segment.logits, Roi(segment.window, get_image_shape(image))
    pixels = resize(image[window.box.slices], get_image_shape(logits))
    classifier = _fit_color_classifier(pixels, logits > 0)
    coverage = RoiArray(resize(_convert_to_coverage(logits), window.box.shape), window)
    mask = _classify_boundary(coverage, Photo(image), classifier, window)
    blurred = np.asarray(cv2.GaussianBlur(mask, (0, 0), SMOOTHING_SIGMA_PX), np.uint8)
    smoothed = crop_to_bounds(blurred, window)
    roi = smoothed.roi.rescale_to(photo.shape)
    if photo.shape == window.shape or not smoothed.values.size:
        return crop_to_bounds((smoothed.values > 127) * np.uint8(255), roi)
    coverage = RoiArray(resize(smoothed.values, roi.box.shape), roi)
    return crop_to_bounds(_classify_boundary(coverage, photo, classifier, window), roi)


def _convert_to_coverage(logits: FloatImage) -> CoverageMask:
    """Return a ramp from 0 to 255 across the band, however steep `logits` are there."""
    slopes = np.hypot(*(cv2.Sobel(logits, cv2.CV_32F, x, 1 - x, scale=1 / 8) for x in (0, 1)))
    ramp = np.clip(logits / (BAND_RADIUS_CELLS * slopes + 1e-6), -1, 1)
    return np.asarray(cv2.convertScaleAbs(ramp, alpha=127.5, beta=127.5), np.uint8)


def _fit_color_classifier(pixels: RgbImage, is_inside: BoolMask) -> FloatImage:
    """Return (h, w, 4) RGB weights and a bias: near 1 for the foreground, -1 for the background."""
    interiors = (cv2.erode(mask.view(np.uint8), KERNEL_3X3) > 0 for mask in (is_inside, ~is_inside))
    foreground, background = (blur_masked(pixels, mask, COLOR_SIGMA_CELLS) for mask in interiors)
    difference = foreground - background
    squared_distance = np.einsum("hwc,hwc->hw", difference, difference)
    weights = difference * (2 / (squared_distance + COLOR_NOISE_LEVEL**2))[..., None]
    return np.dstack([weights, np.einsum("hwc,hwc->hw", weights, foreground + background) / -2])


def _classify_boundary(
    coverage: RoiArray, photo: Photo, classifier: FloatImage, window: Roi
) -> CoverageMask:
    """Return `coverage` binarized, with its band corrected by the `classifier` over `window`."""
    values = coverage.values
    band = cv2.inRange(values, (128 - MAX_CORRECTION,), (127 + MAX_CORRECTION,))
    rows, columns = np.divmod(np.flatnonzero(band.view(bool)), values.shape[1])
    mask = np.asarray(cv2.threshold(values, 127, 255, cv2.THRESH_BINARY, dst=band)[1], np.uint8)
    if len(rows):
        x0, y0, step_x, step_y = coverage.roi.get_grid_transform(window)
        cell_rows, cell_columns = (
            ((offset + 0.5 + step * indices) * (size / length)).astype(int).clip(0, size - 1)
            for offset, step, indices, size, length in (
                (y0, step_y, rows, classifier.shape[0], window.box.shape[0]),
                (x0, step_x, columns, classifier.shape[1], window.box.shape[1]),
            )
        )
        weights = classifier.reshape(-1, 4).take(cell_rows * classifier.shape[1] + cell_columns, 0)
        pixels = photo.pixels[coverage.roi.box.slices][rows, columns][None]
        colors = photo.render_srgb_preview(pixels, (1, len(rows)))[0].astype(np.float32)
        evidence = np.einsum("nc,nc->n", weights[:, :3], colors) + weights[:, 3]
        scores = values[rows, columns] + MAX_CORRECTION * evidence.clip(-1, 1)
        mask[rows, columns] = (scores > 127.5) * np.uint8(255)
    return mask
