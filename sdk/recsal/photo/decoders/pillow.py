"""PIL images, as uncompressed files, so that they are read exactly as files are."""

import io
from contextlib import suppress
from typing import Any

from PIL import ExifTags, Image, PngImagePlugin

from recsal.photo.formats import png_metadata, tiff
from recsal.photo.metadata import exif, photoshop
from recsal.photo.metadata.record import INCH, Metadata, Resolution, decode_text
from recsal.photo.metadata.transfer import convert_for_container

TIFF_MODES = ("CMYK", "F", "LAB")
PNG_MODES = ("1", "L", "LA", "P", "RGB", "RGBA", "I;16", "I;16B")
JFIF_DENSITY_UNITS = (1, 2)
TIFF_DEFAULT_DPI, JPEG_DEFAULT_DPI = (1, 1), (72, 72)


def serialize_pillow_image(image: Image.Image) -> bytes:
    """Return a PNG or TIFF file with the image's pixels, profile and metadata."""
    image.load()
    metadata, file = _collect_metadata(image), io.BytesIO()
    profile = image.info.get("icc_profile")
    if image.mode in TIFF_MODES:
        # Without the tags that Pillow would copy from a TIFF source: they are in `metadata`.
        image.copy().save(file, "TIFF", icc_profile=profile)
        convert_for_container(metadata, "tiff")
        return tiff.write_metadata(file.getvalue(), metadata)
    info = PngImagePlugin.PngInfo()
    for keyword, text in getattr(image, "text", {}).items():
        if keyword != png_metadata.XMP_KEYWORD:
            info.add_itxt(keyword, text)
    if image.mode == "I":
        image = image.convert("I;16")
    elif image.mode not in PNG_MODES:
        image = image.convert("RGBA" if image.has_transparency_data else "RGB")
    image.save(file, "PNG", compress_level=0, icc_profile=profile, pnginfo=info)
    convert_for_container(metadata, "png")
    return png_metadata.write_metadata(file.getvalue(), metadata)


def _collect_metadata(image: Image.Image) -> Metadata:
    metadata, info = Metadata(), image.info
    with suppress(ValueError):  # Pillow rejects some raw profiles, which are in the PNG text too
        if tags := image.getexif():
            exif.read_exif_block(_serialize_exif(image, tags), metadata)
    if packet := info.get("xmp"):
        metadata.xmp_packets.append(decode_text(_to_bytes(packet)).encode())
    if comment := info.get("comment"):
        metadata.comments.append(_to_bytes(comment))
    for resource_id, value in info.get("photoshop", {}).items():
        if isinstance(value, bytes):
            metadata.photoshop_resources += photoshop.serialize_resource(resource_id, value)
    if (dpi := info.get("dpi")) and min(dpi) > 0 and not _has_default_dpi(image):
        metadata.resolution = Resolution(float(dpi[0]), float(dpi[1]), INCH)
    return metadata


def _has_default_dpi(image: Image.Image) -> bool:
    """Return whether `dpi` is what Pillow reports for a TIFF or a JPEG that states none."""
    has_jfif_density = image.info.get("jfif_unit") in JFIF_DENSITY_UNITS
    is_jpeg_default = "exif" in image.info and not has_jfif_density and image.format != "PNG"
    dpi = tuple(image.info["dpi"])
    return dpi == TIFF_DEFAULT_DPI or (dpi == JPEG_DEFAULT_DPI and is_jpeg_default)


def _serialize_exif(image: Image.Image, tags: Image.Exif) -> bytes:
    """Return the image's original block, unless the caller has changed `tags`.

    Pillow changes the types of tags that it writes, and replaces text other than ASCII.
    """
    original_tags = Image.Exif()
    if block := image.info.get("exif"):
        original_tags.load(block)
        if _list_values(original_tags) == _list_values(tags):
            return bytes(block)
    return tags.tobytes()


def _list_values(tags: Image.Exif) -> str:
    """Return a string, in which a NaN rational equals itself."""
    directories = (tags, tags.get_ifd(ExifTags.IFD.Exif), tags.get_ifd(ExifTags.IFD.GPSInfo))
    return repr([sorted(directory.items()) for directory in directories])


def _to_bytes(value: Any) -> bytes:
    return value.encode() if isinstance(value, str) else bytes(value)
