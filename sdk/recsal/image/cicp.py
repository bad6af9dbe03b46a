"""Color spaces that are identified by ITU-T H.273 code points (CICP), PQ and HLG among them."""

from typing import NamedTuple

import cv2
import numpy as np

from recsal.array_types import DoubleArray, FloatImage

type Chromaticities = tuple[float, ...]
"""CIE x and y of red, green, blue and white: eight values."""

PRIMARIES_BT709, PRIMARIES_BT2020, PRIMARIES_DISPLAY_P3 = 1, 9, 12
TRANSFER_SRGB, TRANSFER_PQ, TRANSFER_HLG = 13, 16, 18

D65 = (0.3127, 0.3290)
ILLUMINANT_C = (0.310, 0.316)
CHROMATICITIES: dict[int, Chromaticities] = {
    1: (0.640, 0.330, 0.300, 0.600, 0.150, 0.060, *D65),
    4: (0.670, 0.330, 0.210, 0.710, 0.140, 0.080, *ILLUMINANT_C),
    5: (0.640, 0.330, 0.290, 0.600, 0.150, 0.060, *D65),
    6: (0.630, 0.340, 0.310, 0.595, 0.155, 0.070, *D65),
    7: (0.630, 0.340, 0.310, 0.595, 0.155, 0.070, *D65),
    8: (0.681, 0.319, 0.243, 0.692, 0.145, 0.049, *ILLUMINANT_C),
    9: (0.708, 0.292, 0.170, 0.797, 0.131, 0.046, *D65),
    10: (1, 0, 0, 1, 0, 0, 1 / 3, 1 / 3),
    11: (0.680, 0.320, 0.265, 0.690, 0.150, 0.060, 0.314, 0.351),
    12: (0.680, 0.320, 0.265, 0.690, 0.150, 0.060, *D65),
    22: (0.630, 0.340, 0.295, 0.605, 0.155, 0.077, *D65),
}
# Decoding exponents. Viewers display the other SDR transfer functions with the sRGB curve.
GAMMAS = {4: 2.2, 5: 2.8, 8: 1.0, 17: 2.6}
BRADFORD_MATRIX = np.array(
    [[0.8951, 0.2664, -0.1614], [-0.7502, 1.7135, 0.0367], [0.0389, -0.0685, 1.0296]]
)
D50_XYZ = np.array([0.9642, 1.0, 0.8249])

# ITU-R BT.2100, with the reference white of BT.2408.
REFERENCE_WHITE_NITS, PQ_PEAK_NITS, HLG_PEAK_NITS = 203, 10_000, 1000
PQ_M1, PQ_M2 = 2610 / 16384, 2523 / 32
PQ_C1, PQ_C2, PQ_C3 = 3424 / 4096, 2413 / 128, 2392 / 128
HLG_A, HLG_B, HLG_C, HLG_SYSTEM_GAMMA = 0.17883277, 0.28466892, 0.55991073, 1.2
HLG_LUMINANCE_WEIGHTS = np.array([0.2627, 0.6780, 0.0593], np.float32)
MIN_LUMINANCE = 1e-12

# The tone curve is linear up to the knee and logarithmic above it, in units of reference white.
TONE_CURVE_KNEE = 0.5
# The scale of the logarithm at which each transfer function's peak luminance maps to 1.
TONE_CURVE_SCALES = {TRANSFER_PQ: 0.0775, TRANSFER_HLG: 0.1446}
MAX_TONE_MAPPED_VALUE = 2.0  # bounds the exponential of the inverse


class Cicp(NamedTuple):
    """The code points of a color space's primaries and transfer function."""

    primaries: int
    transfer: int

    @property
    def is_hdr(self) -> bool:
        return self.transfer in (TRANSFER_PQ, TRANSFER_HLG)

    @property
    def chromaticities(self) -> Chromaticities:
        """Unspecified primaries are BT.2020 for HDR, and otherwise BT.709."""
        default = PRIMARIES_BT2020 if self.is_hdr else PRIMARIES_BT709
        return CHROMATICITIES.get(self.primaries, CHROMATICITIES[default])


def compute_xyz_matrix(chromaticities: Chromaticities) -> DoubleArray:
    """Return the 3x3 matrix from linear RGB to XYZ, adapted to the D50 white point."""
    x, y = np.reshape(chromaticities, (4, 2)).T
    columns = np.array([x, y, 1 - x - y])
    primaries, white = columns[:, :3], columns[:, 3] / y[3]
    cone_gains = (BRADFORD_MATRIX @ D50_XYZ) / (BRADFORD_MATRIX @ white)
    adaptation = np.linalg.solve(BRADFORD_MATRIX, cone_gains[:, None] * BRADFORD_MATRIX)
    return np.asarray(adaptation @ (primaries * np.linalg.solve(primaries, white)), np.float64)


def tone_map_hdr(signal: FloatImage, cicp: Cicp) -> FloatImage:
    """Convert (H, W, 3) PQ or HLG values to linear sRGB with an invertible tone curve."""
    nits = (_decode_pq if cicp.transfer == TRANSFER_PQ else _decode_hlg)(signal.clip(0, 1))
    linear = cv2.transform(nits, _compute_srgb_matrix(cicp) / REFERENCE_WHITE_NITS)
    scale = TONE_CURVE_SCALES[cicp.transfer]
    highlights = scale * np.log1p(np.maximum(linear - TONE_CURVE_KNEE, 0) / scale)
    return np.asarray(np.minimum(linear, TONE_CURVE_KNEE) + highlights, np.float32)


def invert_tone_mapping(linear: FloatImage, cicp: Cicp) -> FloatImage:
    """Return the PQ or HLG values that `tone_map_hdr` converts to `linear`."""
    scale = TONE_CURVE_SCALES[cicp.transfer]
    excess = linear.clip(TONE_CURVE_KNEE, MAX_TONE_MAPPED_VALUE) - TONE_CURVE_KNEE
    expanded = np.minimum(linear, TONE_CURVE_KNEE) + scale * np.expm1(excess / scale)
    matrix = np.linalg.inv(_compute_srgb_matrix(cicp)) * REFERENCE_WHITE_NITS
    nits = np.asarray(cv2.transform(expanded, matrix), np.float32).clip(0, PQ_PEAK_NITS)
    return (_encode_pq if cicp.transfer == TRANSFER_PQ else _encode_hlg)(nits)


def _compute_srgb_matrix(cicp: Cicp) -> DoubleArray:
    srgb_to_xyz = compute_xyz_matrix(CHROMATICITIES[PRIMARIES_BT709])
    matrix = np.linalg.solve(srgb_to_xyz, compute_xyz_matrix(cicp.chromaticities))
    return np.asarray(matrix, np.float64)


def _decode_pq(signal: FloatImage) -> FloatImage:
    power = signal ** (1 / PQ_M2)
    ratio = np.maximum(power - PQ_C1, 0) / (PQ_C2 - PQ_C3 * power)
    return np.asarray(PQ_PEAK_NITS * ratio ** (1 / PQ_M1), np.float32)


def _encode_pq(nits: FloatImage) -> FloatImage:
    power = (nits / PQ_PEAK_NITS) ** PQ_M1
    return np.asarray(((PQ_C1 + PQ_C2 * power) / (1 + PQ_C3 * power)) ** PQ_M2, np.float32)


def _decode_hlg(signal: FloatImage) -> FloatImage:
    scene = np.where(signal <= 0.5, signal**2 / 3, (np.exp((signal - HLG_C) / HLG_A) + HLG_B) / 12)
    gain = (scene @ HLG_LUMINANCE_WEIGHTS)[..., None] ** (HLG_SYSTEM_GAMMA - 1)
    return np.asarray(HLG_PEAK_NITS * gain * scene, np.float32)


def _encode_hlg(nits: FloatImage) -> FloatImage:
    display = nits / HLG_PEAK_NITS
    luminance = np.maximum(display @ HLG_LUMINANCE_WEIGHTS, MIN_LUMINANCE)[..., None]
    scene = display * luminance ** (1 / HLG_SYSTEM_GAMMA - 1)
    logarithmic = HLG_A * np.log(np.maximum(12 * scene, 1) - HLG_B) + HLG_C
    return np.asarray(np.where(scene <= 1 / 12, np.sqrt(3 * scene), logarithmic), np.float32)
