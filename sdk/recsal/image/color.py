"""Conversion between a photo's color space and the sRGB that models and operators work in."""

from functools import cached_property

import cv2
import numpy as np
import pyvips

from recsal import _kernels
from recsal.array_types import FloatArray, FloatImage, Pixels
from recsal.image.cicp import Cicp, invert_tone_mapping, tone_map_hdr
from recsal.image.icc import create_cicp_profile, matches_channel_count, read_profile_cicp
from recsal.utils.fork_safety import block_fork

# In the XYZ of libvips, white has Y = 100.
XYZ_TO_LINEAR_SRGB = (
    np.array([[3.2406, -1.5372, -0.4986], [-0.9689, 1.8758, 0.0415], [0.0557, -0.2040, 1.0570]])
    / 100
)
CMYK_CHANNEL_COUNT = 4
LUMA_WEIGHTS = np.array([0.299, 0.587, 0.114], np.float32)
# By channel count and bytes per sample.
VIPS_INTERPRETATIONS = {(1, 1): "b-w", (1, 2): "grey16", (3, 1): "srgb", (3, 2): "rgb16"}
# A profile counts as sRGB if converting these colors changes none by more than the tolerance.
PROBE_COLORS = [(60, 60, 60), (128, 128, 128), (200, 90, 90), (90, 200, 90), (90, 90, 200)]
SRGB_TOLERANCE_LEVELS = 2
MATRIX_PROBE_COUNT, MATRIX_TOLERANCE_LEVELS = 256, 1


def get_white_level(dtype: np.dtype[np.generic]) -> int:
    """Return the sample value of white: 1 for floats, and the maximum for unsigned integers."""
    return 1 if dtype.kind == "f" else 256**dtype.itemsize - 1


def quantize(values: Pixels, dtype: np.dtype[np.generic]) -> Pixels:
    """Convert floats to pixels of `dtype`, after clipping them to [0, 1]."""
    scaled = values.clip(0, 1)
    if dtype.kind != "f":
        scaled *= get_white_level(dtype)
        np.rint(scaled, out=scaled)
    return scaled.astype(dtype, copy=False)


class ColorSpace:
    """A gray, RGB or CMYK color space.

    Args:
        channels: 1, 3 or 4 color channels.
        profile: An ICC profile. One for another channel count is ignored: editors leave an RGB
            profile on an image that they convert to gray.
        cicp: H.273 code points. They apply if there is no profile, or if they declare HDR.
    """

    def __init__(
        self, channels: int, profile: bytes | None = None, cicp: Cicp | None = None
    ) -> None:
        self.channels = channels
        self.profile = profile if matches_channel_count(profile, channels) else None
        profile_cicp = read_profile_cicp(self.profile)
        if profile_cicp and profile_cicp.is_hdr:
            cicp = profile_cicp
        elif cicp and cicp.is_hdr:
            self.profile = None  # it is the fallback for viewers without HDR support
        elif self.profile:
            cicp = None
        elif cicp:
            self.profile = create_cicp_profile(cicp, channels)
        self.is_hdr = cicp is not None and cicp.is_hdr
        self.cicp = cicp if self.is_hdr or self.profile else None

    @cached_property
    def needs_conversion(self) -> bool:
        """Whether pixels need conversion. Most embedded profiles are equivalent to sRGB."""
        if self.is_hdr or self.channels == CMYK_CHANNEL_COUNT:
            return True
        if self.profile is None:
            return False
        probe = np.array([PROBE_COLORS], np.uint8)[..., : self.channels]
        try:
            return bool(np.abs(self._import_icc(probe) * 255 - probe).max() > SRGB_TOLERANCE_LEVELS)
        except pyvips.Error:
            return False  # viewers also display an image with an invalid profile as sRGB

    @property
    def is_srgb(self) -> bool:
        """Whether `to_srgb` and `from_srgb` only change the scale."""
        return self.channels == 3 and not self.needs_conversion

    @cached_property
    def _matrix_to_srgb(self) -> FloatArray | None:
        """The linear-light matrix of a profile that differs from sRGB only by its primaries.

        Display P3 is such a profile. The matrix is much faster than the ICC engine.
        """
        if self.channels != 3 or self.is_hdr or not self.needs_conversion:
            return None
        # Moderately saturated colors at every brightness: the engine clips extreme ones.
        hues = np.random.default_rng(0).uniform(0.5, 1, (1, MATRIX_PROBE_COUNT, 3))
        probe: FloatImage = np.asarray(
            hues * np.linspace(0, 1, MATRIX_PROBE_COUNT)[:, None], np.float32
        )
        expected = self._import_icc(probe)
        solution = np.linalg.lstsq(
            _decode_srgb(probe)[0].tolist(), _decode_srgb(expected)[0].tolist()
        )[0]
        matrix = np.ascontiguousarray(solution.T, np.float32)
        error = np.abs(_kernels.convert_primaries(probe, matrix) - expected).max()
        return matrix if error * 255 <= MATRIX_TOLERANCE_LEVELS else None

    def to_srgb(self, pixels: Pixels) -> FloatImage:
        """Convert (H, W, channels or more) pixels to (H, W, 3) sRGB.

        Wide-gamut colors fall outside [0, 1]. HDR highlights are compressed, reversibly.
        """
        color = pixels[..., : self.channels]
        matrix = self._matrix_to_srgb
        if self.needs_conversion and not self.is_hdr and matrix is None:
            return self._import_icc(color)
        values: FloatImage = np.multiply(
            color, np.float32(1 / get_white_level(pixels.dtype)), dtype=np.float32
        )
        values = values if self.channels == 3 else values.repeat(3, 2)
        if self.cicp and self.is_hdr:
            return _encode_srgb(tone_map_hdr(values, self.cicp))
        return values if matrix is None else _kernels.convert_primaries(values, matrix)

    def from_srgb(self, srgb: FloatImage) -> FloatImage:
        """Convert (H, W, 3) sRGB to (H, W, channels) floats, nominally in [0, 1]."""
        if self.cicp and self.is_hdr:
            values = invert_tone_mapping(_decode_srgb(srgb), self.cicp)
        elif self._matrix_to_srgb is not None:
            return _kernels.convert_primaries(srgb, np.linalg.inv(self._matrix_to_srgb))
        elif self.needs_conversion:
            return self._export_icc(srgb)
        else:
            values = srgb
        return values if self.channels == 3 else (values @ LUMA_WEIGHTS)[..., None]

    def to_vips(self, pixels: Pixels) -> pyvips.Image:
        """Wrap (H, W, bands) uint8 or uint16 `pixels` in an image with this space's profile."""
        interpretation = VIPS_INTERPRETATIONS.get((self.channels, pixels.itemsize), "cmyk")
        height, width, band_count = pixels.shape
        memory = np.ascontiguousarray(pixels).data
        image = pyvips.Image.new_from_memory(
            memory, width, height, band_count, "uchar" if pixels.itemsize == 1 else "ushort"
        )
        return self._attach_profile(image.copy(interpretation=interpretation))

    @block_fork()
    def _import_icc(self, color: Pixels) -> FloatImage:
        if color.dtype.kind == "f":
            color = quantize(color.astype(np.float32), np.dtype(np.uint16))
        xyz = self.to_vips(color).icc_import(
            pcs="xyz", embedded=True, **self._get_default_profile_option("input_profile")
        )
        linear = cv2.transform(xyz.numpy().reshape(*color.shape[:2], 3), XYZ_TO_LINEAR_SRGB)
        return _encode_srgb(np.asarray(linear, np.float32))

    @block_fork()
    def _export_icc(self, srgb: FloatImage) -> FloatImage:
        xyz = pyvips.Image.new_from_array(
            cv2.transform(_decode_srgb(srgb), np.linalg.inv(XYZ_TO_LINEAR_SRGB)),
            interpretation="xyz",
        )
        exported = self._attach_profile(xyz).icc_export(
            pcs="xyz", depth=16, **self._get_default_profile_option("output_profile")
        )
        values: FloatImage = exported.numpy().reshape(*srgb.shape[:2], -1) / np.float32(65535)
        return values

    def _get_default_profile_option(self, option: str) -> dict[str, str]:
        return {} if self.profile else {option: "cmyk"}

    def _attach_profile(self, image: pyvips.Image) -> pyvips.Image:
        if self.profile:
            image = image.copy()
            image.set_type(pyvips.GValue.blob_type, "icc-profile-data", self.profile)
        return image


def _encode_srgb(linear: FloatImage) -> FloatImage:
    return np.where(linear > 0.0031308, 1.055 * np.abs(linear) ** (1 / 2.4) - 0.055, 12.92 * linear)


def _decode_srgb(srgb: FloatImage) -> FloatImage:
    return np.where(srgb > 0.04045, ((np.abs(srgb) + 0.055) / 1.055) ** 2.4, srgb / 12.92)
