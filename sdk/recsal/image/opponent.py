"""A linear opponent color space: luma and two color differences."""

import numpy as np

# Rows: luma, then two color differences, scaled so that distances are roughly perceptual.
SRGB_TO_OPPONENT = np.array(
    [[0.3, 0.59, 0.11], [-0.52, -1.04, 1.56], [1.56, -1.31, -0.25]], np.float32
)
OPPONENT_TO_SRGB = np.linalg.inv(SRGB_TO_OPPONENT)
