"""Conversion between decoded frames and upright RGB arrays."""

import cv2
import numpy as np
from av import VideoFrame
from av.video.reformatter import ColorRange, Colorspace, Interpolation

from recsal.array_types import Pixels
from recsal.image.cicp import PRIMARIES_BT2020, PRIMARIES_DISPLAY_P3, Cicp
from recsal.image.color import ColorSpace
from recsal.image.geometry import Box, compute_bounding_box

# With the default rounding, a round trip through RGB darkens the image.
INTERPOLATION = Interpolation.BILINEAR | Interpolation.ACCURATE_RND | Interpolation.FULL_CHR_H_INT
MAX_SKEW_RATIO = 0.02  # of a display matrix's minor coefficients to its major ones
CONVERSION_ALIGNMENT_PX = 4  # a multiple of the chroma subsampling factor


class FrameConverter:
    """Converts the frames of a stream, using the geometry and the format of `first_frame`.

    Raises:
        ValueError: The display matrix rotates by an angle that is not a multiple of 90 degrees.
    """

    def __init__(self, first_frame: VideoFrame) -> None:
        self.width, self.height = first_frame.width, first_frame.height
        source_format = first_frame.format
        self.bit_depth = max(component.bits for component in source_format.components)
        # swscale corrupts 4:2:0 to packed rgb48 with chroma interpolation, so 16 bits are planar.
        self._rgb_format = "gbrp16le" if self.bit_depth > 8 else "rgb24"
        subsampling = "444" if self.width % 2 or self.height % 2 else "420"
        self.pixel_format = f"yuv{subsampling}p{'10le' if self.bit_depth > 8 else ''}"
        self.colorspace, self.color_range = first_frame.colorspace, first_frame.color_range
        if source_format.is_rgb or source_format.has_palette:
            self.colorspace, self.color_range = int(Colorspace.ITU709), int(ColorRange.MPEG)
        # The other standard primaries are close enough to sRGB's to skip a conversion per frame.
        cicp = Cicp(first_frame.color_primaries, first_frame.color_trc)
        is_managed = cicp.is_hdr or cicp.primaries in (PRIMARIES_BT2020, PRIMARIES_DISPLAY_P3)
        self.rgb_space = ColorSpace(3, cicp=cicp if is_managed else None)

        side_data = first_frame.side_data.get("DISPLAYMATRIX")
        self.display_matrix: list[int] | None = None
        a, b, c, d = 1, 0, 0, 1  # a pixel (x, y) is displayed at (a x + c y, b x + d y)
        if side_data is not None:
            self.display_matrix = np.frombuffer(bytes(side_data), np.int32).tolist()
            a, b, _, c, d = self.display_matrix[:5]
        if min(abs(a), abs(b)) > MAX_SKEW_RATIO * max(abs(a), abs(b)):
            raise ValueError(
                f"the rotation must be a multiple of 90 degrees, got {first_frame.rotation}"
            )
        self.is_transposed = abs(b) > abs(a)
        x_sign, y_sign = (c, b) if self.is_transposed else (a, d)
        self._flips = np.s_[:: -1 if y_sign < 0 else 1, :: -1 if x_sign < 0 else 1]

    def convert_to_rgb(self, frame: VideoFrame) -> Pixels:
        """Return (H, W, 3) uint8 or uint16 pixels, rotated and mirrored as a player shows them."""
        pixels = frame.to_ndarray(
            format=self._rgb_format,
            width=self.width,
            height=self.height,
            interpolation=INTERPOLATION,
        )
        transposed = pixels.swapaxes(0, 1) if self.is_transposed else pixels
        return np.ascontiguousarray(transposed[self._flips])

    def create_output_frame(
        self, frame: VideoFrame, original: Pixels, edited: Pixels
    ) -> VideoFrame:
        """Return `frame` in `pixel_format`, with the pixels in which `edited` differs.

        The other samples skip the conversion to RGB, which blurs chroma and clips the gamut.
        """
        output = self._convert_to_yuv(frame, self.width, self.height)
        output.pict_type = 0  # lets the encoder choose
        if edited is original:
            return output
        is_changed = np.maximum.reduce(cv2.split(cv2.absdiff(original, edited))) > 0
        changed = np.ascontiguousarray(self._restore_orientation(is_changed)).view(np.uint8)
        if not changed.any():
            return output
        x0, y0, x1, y1 = compute_bounding_box(changed)
        step = CONVERSION_ALIGNMENT_PX
        box = Box(
            x0 - x0 % step,
            y0 - y0 % step,
            min(x1 + -x1 % step, self.width),
            min(y1 + -y1 % step, self.height),
        )
        pixels = np.ascontiguousarray(self._restore_orientation(edited)[box.slices])
        patch = self._convert_to_yuv(
            VideoFrame.from_ndarray(pixels, self._rgb_format), *box.shape[::-1]
        )
        output.make_writable()
        for plane, patch_plane in zip(
            self._view_planes(output), self._view_planes(patch), strict=True
        ):
            factor = self.width // plane.shape[1]
            height, width = patch_plane.shape
            mask = changed[box.slices].reshape(height, factor, width, factor).any((1, 3))
            destination = plane[box.y0 // factor :, box.x0 // factor :][:height, :width]
            np.copyto(destination, patch_plane, where=mask)
        return output

    def _restore_orientation(self, pixels: Pixels) -> Pixels:
        return pixels[self._flips].swapaxes(0, 1) if self.is_transposed else pixels[self._flips]

    def _convert_to_yuv(self, frame: VideoFrame, width: int, height: int) -> VideoFrame:
        return frame.reformat(
            width,
            height,
            self.pixel_format,
            dst_colorspace=self.colorspace,
            dst_color_range=self.color_range,
            interpolation=INTERPOLATION,
        )

    def _view_planes(self, frame: VideoFrame) -> list[Pixels]:
        dtype = np.dtype("<u2" if self.bit_depth > 8 else "u1")
        return [
            np.ndarray(
                (plane.height, plane.width), dtype, plane, 0, (plane.line_size, dtype.itemsize)
            )
            for plane in frame.planes
        ]
