"""Array type aliases by dtype and layout."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

type Pixels = NDArray[Any]
"""(H, W) or (H, W, C) uint8, uint16 or float pixels in a photo's own color space."""
type RgbImage = NDArray[np.uint8]
"""(H, W, 3) sRGB."""
type FeatureImage = NDArray[np.uint8]
"""(H, W, 4): sRGB and one more channel."""
type FloatImage = NDArray[np.float32]
"""(H, W) or (H, W, C). Colors are nominally in [0, 1]."""
type ImageBatch = NDArray[np.float32]
"""(N, C, H, W)."""
type BoolMask = NDArray[np.bool_]
"""(H, W)."""
type CoverageMask = NDArray[np.uint8]
"""(H, W): 0 outside the mask, 255 where it is full."""
type FloatArray = NDArray[np.float32]
"""Any shape: parameters, gradients, color samples."""
type DoubleArray = NDArray[np.float64]
"""Any shape: statistics, coordinates, transforms."""
type IntArray = NDArray[np.integer[Any]]
"""Any shape: indices, labels, offsets."""
type DeviceArray = Any
"""A NumPy array, a CuPy array or a PyTorch tensor, depending on the model's device."""
