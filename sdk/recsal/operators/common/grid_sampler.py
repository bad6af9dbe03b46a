"""Differentiable bilinear upsampling of a three-channel grid, on the host or a GPU."""

import numpy as np

from recsal import _kernels
from recsal.array_types import DeviceArray
from recsal.image.roi import Roi


class GridSampler:
    """Resamples a grid that covers `grid_roi` to the pixels of `roi`.

    With the channels as the batch axis and a single band of ones, the `recombine` kernel is
    bilinear interpolation.
    """

    def __init__(self, roi: Roi, grid_roi: Roi, threads: int) -> None:
        self.shape, self.transform = roi.box.shape, roi.get_grid_transform(grid_roi)
        self.threads = threads

    def forward(self, grid: DeviceArray) -> DeviceArray:
        """Map a (3, h, w) grid to a (1, 3, H, W) image."""
        ones = self._create_ones(grid)
        planes = _kernels.recombine(ones[:, 0], ones, grid[:, None], self.transform, self.threads)
        return planes.swapaxes(0, 1)

    def backward(self, grid: DeviceArray, gradient: DeviceArray) -> DeviceArray:
        """Return the gradient with respect to `grid`, given the output's `gradient`."""
        return _kernels.recombine_backward(
            self._create_ones(grid),
            grid[:, None],
            self.transform,
            gradient.swapaxes(0, 1),
            self.threads,
        )[:, 0]

    def _create_ones(self, grid: DeviceArray) -> DeviceArray:
        return np.ones_like(grid, shape=(3, 1, 1, *self.shape), order="C")
