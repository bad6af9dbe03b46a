import io
import struct

import numpy as np
import pytest
import tifffile
from PIL import Image, IptcImagePlugin, PngImagePlugin

from recsal.photo import read_photo
from support.photo_files import (
    COPYRIGHT,
    DATE_TIME_ORIGINAL,
    EXIF_IFD,
    GPS_IFD,
    MAKE,
    ORIENTATION,
    OUTPUT_FORMATS,
    PIXELS,
    USER_COMMENT,
    X_RESOLUTION,
    compute_mean_error,
    create_exif,
    create_file,
    create_png,
    create_xmp,
    insert_segment,
    open_file,
    transcode,
)

PRIVATE_TAG, RATING = 0xABCD, 0x4746
IPTC_CAPTION = b"\x1c\2\x78\0\7Caption"


def create_resource(resource_id, value):
    return struct.pack(">4sH2xI", b"8BIM", resource_id, len(value)) + value + bytes(len(value) % 2)


def create_source(format):
    exif = {
        MAKE: "Pinhole",
        RATING: 4,
        COPYRIGHT: "© José".encode(),
        EXIF_IFD: {DATE_TIME_ORIGINAL: "2020:02:02 10:00:00", PRIVATE_TAG: "private"},
        GPS_IFD: {1: "N", 27: b"Reykjavik"},
    }
    xmp = create_xmp("<dc:title>Meadow 草地</dc:title>")
    if format == "TIFF":
        return create_file(format, tiffinfo=exif | {700: xmp})
    if format == "PNG":
        return create_png((b"iTXt", b"XML:com.adobe.xmp" + bytes(5) + xmp), exif=create_exif(exif))
    return create_file(format, exif=create_exif(exif), xmp=xmp)


@pytest.mark.parametrize(
    ("source_format", "format"),
    [
        *(("JPEG", format) for format in OUTPUT_FORMATS),
        *((format, "jpeg") for format in ("PNG", "TIFF", "WEBP", "AVIF", "HEIC")),
    ],
)
def test_exif_and_xmp_are_kept_unless_disabled(source_format, format):
    source = create_source(source_format)
    saved, losses = transcode(source, format)
    image = Image.open(io.BytesIO(saved)) if format == "tiff" else open_file(saved)
    exif = image.getexif()
    assert (exif[MAKE], exif[RATING], exif.get_ifd(GPS_IFD)[1]) == ("Pinhole", 4, "N")
    assert exif.get_ifd(EXIF_IFD) == {
        DATE_TIME_ORIGINAL: "2020:02:02 10:00:00",
        PRIVATE_TAG: "private",
    }
    assert "Meadow 草地".encode() in image.info["xmp"] and "© José".encode() in saved
    assert not losses
    saved, losses = transcode(source, format, metadata=False)
    assert not losses and not any(text in saved for text in (b"Pinhole", b"Reykjavik", b"Meadow"))


@pytest.mark.parametrize("mode", ["RGB", "CMYK"])
def test_pil_image_keeps_metadata(mode):
    options = {"exif": create_exif({COPYRIGHT: "© José".encode()}), "comment": "A caption"}
    image = open_file(create_file("JPEG", mode=mode, xmp=create_xmp("Meadow"), **options))
    saved, _ = transcode(image, "jpeg")
    assert all(text.encode() in saved for text in ("© José", "A caption", "Meadow"))
    assert X_RESOLUTION not in open_file(saved).getexif() and not open_file(saved).info.get(
        "jfif_unit"
    )


@pytest.mark.parametrize("source_format", ["JPEG", "PNG", "TIFF", "WEBP", "AVIF", "GIF"])
@pytest.mark.parametrize("format", ["jpeg", "png", "tiff", "webp"])
def test_output_has_no_default_resolution(source_format, format):
    saved, _ = transcode(create_file(source_format), format)
    image = Image.open(io.BytesIO(saved))
    assert X_RESOLUTION not in image.getexif()
    assert b"pHYs" not in saved and not image.info.get("jfif_unit")


@pytest.mark.parametrize("source_format", ["JPEG", "PNG", "TIFF"])
@pytest.mark.parametrize("format", ["jpeg", "png", "tiff", "webp"])
def test_resolution_is_transposed_with_the_pixels(source_format, format):
    source = create_file(source_format, dpi=(300, 240), exif=create_exif({ORIENTATION: 6}))
    image = Image.open(io.BytesIO(transcode(source, format).data))
    actual = image.info.get("dpi") or (image.getexif()[282], image.getexif()[283])
    assert tuple(map(float, actual)) == pytest.approx((240, 300), abs=0.02)


def test_png_text_is_kept_in_any_script():
    info = PngImagePlugin.PngInfo()
    info.add_text("Author", "José")
    info.add_itxt("Title", "你好", "zh", "标题", zip=True)
    for index in range(60):
        info.add_text(f"key {index}", "value", zip=True)
    source = create_file("PNG", pnginfo=info)
    text = open_file(transcode(source, "png").data).text
    assert text == open_file(source).text and (text["Title"].lang, text["Title"].tkey) == (
        "zh",
        "标题",
    )
    saved, losses = transcode(source, "jpeg")
    assert all(value.encode() in open_file(saved).info["xmp"] for value in ("José", "你好"))
    assert losses == [f"the PNG text 'key {index}'" for index in range(60)]


@pytest.mark.parametrize("source_format", ["JPEG", "GIF"])
def test_comment_is_kept(source_format):
    source = create_file(source_format, comment="Café 你好".encode())
    assert open_file(transcode(source, "jpeg").data).info["comment"].decode() == "Café 你好"
    assert open_file(transcode(source, "png").data).text == {"Comment": "Café 你好"}
    exif = open_file(transcode(source, "webp").data).getexif().get_ifd(EXIF_IFD)
    assert exif[USER_COMMENT] == b"UNICODE\0" + "Café 你好".encode("utf-16-le")


def test_png_raw_profile_is_converted():
    block = create_exif({MAKE: "Pinhole"})
    source = create_png(
        (b"tEXt", f"Raw profile type exif\0\nexif\n{len(block)}\n{block.hex()}\n}}".encode())
    )
    saved, losses = transcode(source, "png")
    assert open_file(saved).getexif()[MAKE] == "Pinhole" and not losses


def test_png_gamma_is_kept_as_chunk_or_profile():
    source = create_png((b"gAMA", (100_000).to_bytes(4)))
    assert open_file(transcode(source, "png").data).info["gamma"] == 1
    preview = read_photo(transcode(source, "tiff").data).create_preview(PIXELS.shape[:2])
    assert compute_mean_error(preview, 255 * (1.055 * (PIXELS / 255) ** (1 / 2.4) - 0.055)) < 1


def test_iptc_is_kept_or_reported():
    payload = b"Photoshop 3.0\0" + create_resource(0x0404, IPTC_CAPTION)
    source = saved = insert_segment(create_file("JPEG"), 0xED, payload)
    for format in ("tiff", "png", "jpeg"):
        saved, losses = transcode(saved, format)
        assert not losses
    assert IptcImagePlugin.getiptcinfo(open_file(saved)) == {(2, 120): b"Caption"}
    assert transcode(source, "webp").losses == ["the IPTC data"]


@pytest.mark.parametrize("byte_order", "<>")
def test_geotiff_tags_are_kept(byte_order):
    tie_point = (0, 0, 0, 5e5, 4e6, 0)
    tifffile.imwrite(
        file := io.BytesIO(), PIXELS, byteorder=byte_order, extratags=[(33922, "d", 6, tie_point)]
    )
    saved, losses = transcode(file.getvalue(), "tiff")
    assert open_file(saved).tag_v2[33922] == tie_point and not losses
    assert np.array_equal(open_file(saved), PIXELS)


def test_oversized_exif_tag_is_reported_for_jpeg():
    source = create_file("PNG", exif=create_exif({MAKE: "Pinhole", 270: "long text " * 7000}))
    saved, losses = transcode(source, "jpeg")
    assert dict(open_file(saved).getexif()) == {MAKE: "Pinhole"}
    assert losses == ["the oversized EXIF tag 0x010E"]


def test_damaged_exif_tag_is_reported_and_others_are_kept():
    block = create_exif({MAKE: "Pinhole", COPYRIGHT: "The owner"})
    source = create_file("JPEG", exif=block[: block.index(b"The owner")])
    saved, losses = transcode(source, "jpeg")
    assert open_file(saved).getexif()[MAKE] == "Pinhole"
    assert losses == ["the damaged EXIF tag 0x8298"]
