"""Small image files, and the calls that tests of loading and saving share."""

import io

import cv2
import numpy as np
import pillow_heif
from PIL import Image, PngImagePlugin
from skimage import data

from recsal.photo import read_photo
from recsal.photo.encoding import encode_photo

OUTPUT_FORMATS = ["jpeg", "png", "tiff", "webp", "avif", "heic"]
MAKE, ORIENTATION, X_RESOLUTION, COPYRIGHT = 271, 274, 282, 33432
EXIF_IFD, GPS_IFD, DATE_TIME_ORIGINAL, MAKER_NOTE, USER_COMMENT = 34665, 34853, 36867, 37500, 37510
PIXELS = cv2.GaussianBlur(
    cv2.resize(data.coffee(), (96, 64), interpolation=cv2.INTER_AREA), None, 1
)
PIXELS.flags.writeable = False


def create_file(format, pixels=PIXELS, mode=None, **options):
    """Encode with Pillow, or for "HEIC" with pillow-heif."""
    file = io.BytesIO()
    if format == "HEIC":
        mode = mode or ("RGB" if pixels.dtype == np.uint8 else "RGB;16")
        image = pillow_heif.from_bytes(mode, pixels.shape[1::-1], pixels.tobytes())
        image.save(file, quality=90, chroma=444, enc_params={"preset": "ultrafast"}, **options)
    else:
        Image.fromarray(pixels).convert(mode).save(file, format, **options)
    return file.getvalue()


def create_png(*chunks, **options):
    info = PngImagePlugin.PngInfo()
    for chunk_type, payload in chunks:
        info.add(chunk_type, payload)
    return create_file("PNG", pnginfo=info, **options)


def create_exif(tags):
    exif = Image.Exif()
    exif.update(tags)
    return exif.tobytes()


def create_xmp(content="", attributes=""):
    return (
        '<x:xmpmeta xmlns:x="adobe:ns:meta/">'
        '<rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#">'
        f'<rdf:Description xmlns:dc="http://purl.org/dc/elements/1.1/" {attributes}>{content}'
        "</rdf:Description></rdf:RDF></x:xmpmeta>"
    ).encode()


def insert_segment(jpeg, marker, payload):
    return jpeg[:2] + bytes([0xFF, marker]) + (len(payload) + 2).to_bytes(2) + payload + jpeg[2:]


def open_file(file):
    """Decode a file without recsal's readers."""
    if file[8:11] == b"hei":
        return pillow_heif.open_heif(file).to_pillow()
    image = Image.open(io.BytesIO(file))
    image.load()
    return image


def transcode(source, format, metadata=True, quality=None):
    """Return the bytes and the losses of `source`, saved without an edit."""
    return encode_photo(read_photo(source), format, quality, metadata)


def compute_mean_error(actual, expected):
    return np.abs(np.asarray(actual, float) - np.asarray(expected)).mean()
