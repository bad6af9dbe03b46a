import base64
import struct

import pytest
import pyvips

from support.photo_files import (
    EXIF_IFD,
    MAKER_NOTE,
    OUTPUT_FORMATS,
    PIXELS,
    USER_COMMENT,
    create_exif,
    create_file,
    create_png,
    create_xmp,
    insert_segment,
    open_file,
    transcode,
)

PREVIEW = create_file("JPEG", PIXELS[::2, ::2])
BASE64_PREVIEW = base64.b64encode(PREVIEW).decode()
RAW_PREVIEW = PIXELS[::2, ::2].tobytes()
BASE64_RAW_PREVIEW = base64.b64encode(RAW_PREVIEW).decode()
TITLE = "<dc:title>Meadow</dc:title>"
VENDOR = 'xmlns:v="http://example.com/vendor/"'


def create_exif_source(tags):
    return create_file("JPEG", exif=create_exif(tags), xmp=create_xmp(TITLE))


def create_xmp_source(content, attributes=VENDOR):
    return create_file("JPEG", xmp=create_xmp(TITLE + content, attributes))


def create_segment_source(marker, payload):
    return insert_segment(create_xmp_source(""), marker, payload)


def create_resource_source(resource_id, value):
    header = struct.pack(">4sH2xI", b"8BIM", resource_id, len(value))
    return create_segment_source(0xED, b"Photoshop 3.0\0" + header + value)


def create_thumbnail_source():
    image = pyvips.Image.new_from_buffer(create_xmp_source(""), "").copy()
    image.set_type(pyvips.GValue.blob_type, "jpeg-thumbnail-data", PREVIEW)
    return image.jpegsave_buffer()


SOURCES = {
    "EXIF thumbnail": create_thumbnail_source(),
    "maker note": create_exif_source({EXIF_IFD: {MAKER_NOTE: b"NOTE" + PREVIEW}}),
    "private tag": create_exif_source({0xABCD: b"header" + PREVIEW}),
    "raw pixels in a tag": create_exif_source({EXIF_IFD: {0xABCD: RAW_PREVIEW}}),
    "user comment": create_exif_source({EXIF_IFD: {USER_COMMENT: BASE64_PREVIEW.encode()}}),
    "XMP in EXIF": create_exif_source({700: create_xmp(attributes=f'dc:a="{BASE64_PREVIEW}"')}),
    "XMP thumbnail with another prefix": create_xmp_source(
        f"<t:Thumbnails><i:image>{BASE64_PREVIEW}</i:image></t:Thumbnails>",
        'xmlns:t="http://ns.adobe.com/xap/1.0/" xmlns:i="http://ns.adobe.com/xap/1.0/g/img/"',
    ),
    "XMP with an undeclared prefix": create_xmp_source(f"<u:Data>{BASE64_PREVIEW}</u:Data>"),
    "XMP attribute": create_xmp_source(
        "", f'{VENDOR} v:a="data:image/jpeg;base64,{BASE64_PREVIEW}"'
    ),
    "XMP hexadecimal": create_xmp_source(f"<v:a>{PREVIEW.hex()}</v:a>"),
    "XMP raw pixels": create_xmp_source(f"<v:a>{BASE64_RAW_PREVIEW}</v:a>"),
    "XMP comment": create_xmp_source(f"<!-- {BASE64_PREVIEW} -->"),
    "after the XMP root": create_file("JPEG", xmp=create_xmp(TITLE) + BASE64_PREVIEW.encode()),
    "Photoshop thumbnail": create_resource_source(0x040C, PREVIEW),
    "IPTC preview": create_resource_source(
        0x0404, b"\x1c\2\xca" + len(PREVIEW).to_bytes(2) + PREVIEW
    ),
    "JFIF extension": create_segment_source(0xE0, b"JFXX\0\x10" + PREVIEW),
    "vendor segment": create_segment_source(0xE5, PREVIEW),
    "comment": create_segment_source(0xFE, PREVIEW),
    "trailer": create_xmp_source("") + PREVIEW,
}
# A slice from the end of each encoding of the preview, which no JPEG header shares.
TRACES = [
    value[-100:-50]
    for value in (
        PREVIEW,
        RAW_PREVIEW,
        *(text.encode() for text in (BASE64_PREVIEW, BASE64_RAW_PREVIEW, PREVIEW.hex())),
    )
]


@pytest.mark.parametrize("name", SOURCES)
def test_preview_is_removed_and_title_is_kept(name):
    assert any(trace in SOURCES[name] for trace in TRACES)
    for format in ("jpeg", "png", "tiff", "webp"):
        saved, _ = transcode(SOURCES[name], format)
        assert b"Meadow" in saved and not any(
            trace in saved.replace(b"\n", b"") or trace in saved for trace in TRACES
        )


@pytest.mark.parametrize("format", OUTPUT_FORMATS)
def test_maker_note_is_removed_without_a_loss(format):
    saved, losses = transcode(create_exif_source({EXIF_IFD: {MAKER_NOTE: b"serial 1234"}}), format)
    assert b"serial 1234" not in saved and not losses


def test_preview_in_png_text_is_removed_and_reported():
    source = create_png(
        (b"tEXt", b"preview\0" + BASE64_PREVIEW.encode()), (b"tEXt", b"Title\0Ball")
    )
    saved, losses = transcode(source, "png")
    assert open_file(saved).text == {"Title": "Ball"}
    assert losses == ["the binary data in the PNG text 'preview'"]


def test_motion_video_is_removed_and_reported():
    attributes = 'xmlns:c="http://ns.google.com/photos/1.0/camera/" c:MotionPhoto="1"'
    saved, losses = transcode(create_xmp_source("", attributes) + b"\0\0\0\x18ftypmp42", "jpeg")
    assert b"ftyp" not in saved and b"MotionPhoto" not in saved and losses == ["the motion video"]
