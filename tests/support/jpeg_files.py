"""JPEG files for comparing the GPU decoder with the CPU decoder."""

import io

import pyvips
from PIL import Image
from skimage import data

ORIENTATION_TAG = 274


def encode_jpeg(orientation=1, mode="RGB", **options):
    exif, file = Image.Exif(), io.BytesIO()
    exif[ORIENTATION_TAG] = orientation
    Image.fromarray(data.coffee()).convert(mode).save(
        file, "JPEG", quality=92, exif=exif, **options
    )
    return file.getvalue()


def create_color_jpegs():
    """Return every orientation, a progressive file, a Display P3 file and a file with a trailer."""
    p3_profile = pyvips.Image.black(1, 1, bands=3).copy(interpretation="srgb").icc_transform("p3")
    return [
        *(encode_jpeg(orientation) for orientation in range(1, 9)),
        encode_jpeg(progressive=True, subsampling=0),
        encode_jpeg(icc_profile=p3_profile.get("icc-profile-data")),
        encode_jpeg() + bytes(100),
    ]
