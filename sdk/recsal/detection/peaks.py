"""Saliency peaks, and the saliency of an image with some of its objects inpainted."""

import cv2
import numpy as np

from recsal.array_types import BoolMask, FloatImage, RgbImage
from recsal.image.geometry import Point, get_image_shape
from recsal.image.morphology import KERNEL_3X3, dilate, interpolate_push_pull
from recsal.image.resize import resize
from recsal.networks.saliency_model import Model
from recsal.saliency.prediction import predict

INPAINTING_MARGIN_PX = 2  # at the predictor's input size
MIN_PEAK_HEIGHT = 0.02  # of the highest peak


class SaliencyProbe:
    """Predicts one image's density, as it is and with masks inpainted."""

    def __init__(self, image: RgbImage, model: Model) -> None:
        self._model, self._image_shape = model, get_image_shape(image)
        self._pixels = resize(image, model.card.get_input_shape(self._image_shape))
        self.density: FloatImage = predict(image, model=model).density

    def predict_without(self, mask: BoolMask) -> FloatImage:
        """Return the density with the image-sized `mask` inpainted, at the shape of `density`."""
        hole = resize(mask * np.uint8(255), get_image_shape(self._pixels)) > 0
        pixels = interpolate_push_pull(self._pixels, ~dilate(hole, INPAINTING_MARGIN_PX))
        density = predict(pixels.astype(np.uint8), model=self._model).density
        # Rounding changes the aspect ratio, so the two predictions can have different shapes.
        density = resize(density, get_image_shape(self.density))
        return np.asarray(density / density.sum(), np.float32)

    def compute_fraction(self, density: FloatImage, mask: BoolMask) -> float:
        """Return the part of `density` that is inside the image-sized `mask`."""
        coverage = resize(mask * np.uint8(255), get_image_shape(density))
        return float((density * coverage).sum() / 255)

    def find_peaks(self, foreground: BoolMask) -> list[Point]:
        """Return the local maxima in image pixels, the highest first.

        A subject suppresses the saliency of its surroundings, so the maxima of the image without
        `foreground` are included.
        """
        densities = [self.density]
        if foreground.any():
            densities.append(self.predict_without(foreground))
        peaks: list[tuple[float, Point]] = []
        for density in densities:
            heights = density / density.max()
            is_peak = (heights == cv2.dilate(heights, KERNEL_3X3)) & (heights > MIN_PEAK_HEIGHT)
            for cell in np.argwhere(is_peak):
                y, x = (cell + 0.5) * self._image_shape / heights.shape
                peaks.append((float(heights[*cell]), Point(int(x), int(y))))
        return [point for _, point in sorted(peaks, key=lambda peak: -peak[0])]
