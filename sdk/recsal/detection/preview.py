"""The image that the segmenter sees."""

from recsal.array_types import RgbImage
from recsal.photo import Photo

MAX_PREVIEW_AREA_PX = 1_200_000


def create_analysis_image(photo: Photo) -> RgbImage:
    """Return `photo` as uint8 sRGB, halved until it has at most `MAX_PREVIEW_AREA_PX`.

    Halving is the fastest resize. The photo is decoded in full, as edge refinement needs it.
    """
    height, width = photo.shape
    while height * width > MAX_PREVIEW_AREA_PX:
        height, width = max(height // 2, 1), max(width // 2, 1)
    return photo.render_srgb_preview(photo.pixels, (height, width))
