"""Camera motion between two frames. A transform is a 3x3 affine matrix over (x, y, 1)."""

import cv2
import numpy as np

from recsal.array_types import BoolMask, DoubleArray, FloatImage, Pixels, RgbImage

type Transform = DoubleArray

IDENTITY_TRANSFORM = np.eye(3)
MIN_DISPLACEMENT_PX = 0.25  # smaller estimates are noise
MAX_CORNER_COUNT = 120
MIN_CORNER_QUALITY = 0.01
MIN_CORNER_DISTANCE_RATIO = 1 / 24  # of the frame's long side
FLOW_WINDOW_PX = 15
MIN_SIMILARITY_POINT_COUNT = 6  # with fewer points, only a translation is estimated
RANSAC_THRESHOLD_PX = 0.7
MIN_EDGE_CORRELATION = 0.5
MIN_CORNER_CORRELATION = 0.8
MIN_MATCHING_CORNER_COUNT = 15
HIGH_PASS_KERNEL_SIZE = (7, 7)
MAX_EDGE_LEVEL = 8  # the limit keeps a high-contrast occluder from dominating the correlation
CORRELATION_EPSILON = 1e3  # makes frames without edges correlate


class MotionEstimator:
    """Registers frames to `reference`, ignoring its pixels in `excluded_mask`."""

    def __init__(self, reference: RgbImage, excluded_mask: BoolMask) -> None:
        self._gray = cv2.cvtColor(reference, cv2.COLOR_RGB2GRAY)
        self._corners = cv2.goodFeaturesToTrack(
            self._gray,
            MAX_CORNER_COUNT,
            MIN_CORNER_QUALITY,
            MIN_CORNER_DISTANCE_RATIO * max(self._gray.shape),
            mask=(~excluded_mask).view(np.uint8),
        )
        self._edges = _compute_edges(self._gray)

    def estimate_motion(self, image: RgbImage, initial: Transform) -> Transform | None:
        """Return the transform from the reference to `image`, or None if they do not register."""
        gray = cv2.cvtColor(image, cv2.COLOR_RGB2GRAY)
        motion = self._track_corners(gray, initial)
        if not self._is_registered(_compute_edges(align_image(gray, motion))):
            return None
        is_static = compute_max_displacement(motion, gray.shape) < MIN_DISPLACEMENT_PX
        return IDENTITY_TRANSFORM if is_static else motion

    def _track_corners(self, gray: Pixels, initial: Transform) -> Transform:
        if self._corners is None:
            return initial
        predicted = cv2.transform(self._corners, initial[:2])
        # Optical flow assumes constant brightness.
        gain = (cv2.mean(gray)[0] + 1) / (cv2.mean(self._gray)[0] + 1)
        points, status, _ = cv2.calcOpticalFlowPyrLK(
            cv2.convertScaleAbs(self._gray, alpha=gain),
            gray,
            self._corners,
            predicted.copy(),
            winSize=(FLOW_WINDOW_PX, FLOW_WINDOW_PX),
            flags=cv2.OPTFLOW_USE_INITIAL_FLOW,
        )
        is_tracked = status.ravel() > 0
        if not is_tracked.any():
            return initial
        if is_tracked.sum() < MIN_SIMILARITY_POINT_COUNT:
            offset = np.median((points - predicted)[is_tracked, 0], 0)
            return np.asarray(create_translation(*offset) @ initial)
        matrix, _ = cv2.estimateAffinePartial2D(
            self._corners[is_tracked], points[is_tracked], ransacReprojThreshold=RANSAC_THRESHOLD_PX
        )
        return initial if matrix is None else np.vstack([matrix, (0, 0, 1)])

    def _is_registered(self, edges: FloatImage) -> bool:
        """Return whether `edges` correlate with the reference's, globally or at enough corners.

        The second test passes when an occluder hides most of the frame.
        """
        moments = edges * self._edges, edges**2, self._edges**2
        product, energy, reference_energy = (values.sum() for values in moments)
        norm = np.sqrt(energy * reference_energy)
        if product + CORRELATION_EPSILON >= MIN_EDGE_CORRELATION * (norm + CORRELATION_EPSILON):
            return True
        if self._corners is None:
            return False
        x, y = (self._corners[:, 0] // 2).astype(int).T
        products, energies, reference_energies = (
            cv2.blur(values, (FLOW_WINDOW_PX, FLOW_WINDOW_PX))[y, x] for values in moments
        )
        norms = np.sqrt(np.abs(energies * reference_energies))
        return bool((products > MIN_CORNER_CORRELATION * norms).sum() >= MIN_MATCHING_CORNER_COUNT)


def create_translation(x: float, y: float) -> Transform:
    return np.array([[1, 0, x], [0, 1, y], [0, 0, 1]], float)


def rescale_transform(transform: Transform, scale: float) -> Transform:
    """Return the same motion for images that are `scale` times as large."""
    return np.asarray(transform * [[1, 1, scale], [1, 1, scale], [1, 1, 1]])


def compute_max_displacement(transform: Transform, shape: tuple[int, ...]) -> float:
    """Return the largest distance by which `transform` moves a corner of an image."""
    corners = np.array([(x, y, 1) for x in (0, shape[1]) for y in (0, shape[0])])
    return float(np.linalg.norm(corners @ (transform - IDENTITY_TRANSFORM).T, axis=1).max())


def align_image(pixels: Pixels, motion: Transform, background: Pixels | None = None) -> Pixels:
    """Undo `motion`. Pixels without a source come from `background`, or repeat the border."""
    if np.array_equal(motion, IDENTITY_TRANSFORM):
        return pixels
    flags, size = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP, pixels.shape[1::-1]
    if background is None:
        return cv2.warpAffine(pixels, motion[:2], size, None, flags, cv2.BORDER_REPLICATE)
    return cv2.warpAffine(
        pixels, motion[:2], size, background.copy(), flags, cv2.BORDER_TRANSPARENT
    )


def warp_mask(mask: BoolMask, transform: Transform) -> BoolMask:
    if np.array_equal(transform, IDENTITY_TRANSFORM):
        return mask
    size = mask.shape[::-1]
    return cv2.warpAffine(mask.view(np.uint8), transform[:2], size, flags=cv2.INTER_NEAREST) > 0


def _compute_edges(gray: Pixels) -> FloatImage:
    """Return a clipped high-pass image at half the resolution."""
    half = cv2.pyrDown(gray).astype(np.float32)
    return np.asarray(
        (half - cv2.blur(half, HIGH_PASS_KERNEL_SIZE)).clip(-MAX_EDGE_LEVEL, MAX_EDGE_LEVEL)
    )
