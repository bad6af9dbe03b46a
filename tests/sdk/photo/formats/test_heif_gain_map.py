import struct

import imagecodecs
import numpy as np
import pillow_heif
import pytest

from recsal.photo import read_photo
from recsal.photo.formats.heif import HeifContainer, serialize_box
from recsal.photo.formats.heif_gain_map import find_gain_map
from recsal.photo.formats.heif_writing import (
    Item,
    Property,
    extract_image,
    read_item,
    serialize_heif,
)
from recsal.photo.metadata.ifd import EXIF_IFD, UNDEFINED, Entry, Ifd, serialize_tiff
from support.photo_files import (
    ORIENTATION,
    PIXELS,
    compute_mean_error,
    create_exif,
    create_file,
    create_xmp,
    transcode,
)

GAIN_MAP = np.tile(np.arange(0, 240, 5, dtype=np.uint8), (32, 1))
APPLE_TYPE = "urn:com:apple:photo:2020:aux:hdrgainmap"
# ISO 21496-1: versions and flags, then seven fractions from the base headroom to the offsets.
TONE_MAP_PARAMETERS = struct.pack(">5xB14I", 0x40, 0, 1, 2, 1, 0, 1, 2, 1, 1, 1, 0, 1, 0, 1)


def create_heic_with_auxiliary_image(xmp_attributes, exif=None, photo_xmp=None):
    file = extract_image(HeifContainer(create_file("HEIC", exif=create_exif({ORIENTATION: 6}))))
    if photo_xmp:
        file.add_item(
            Item(b"mime", photo_xmp, [], b"application/rdf+xml"), b"cdsc", [file.primary_id]
        )
    if exif:
        file.add_item(Item(b"Exif", bytes(4) + exif, []), b"cdsc", [file.primary_id])
    container = HeifContainer(create_file("HEIC", GAIN_MAP, "L"))
    item = read_item(container, container.primary_id)
    auxiliary_type = serialize_box(b"auxC", bytes(4) + APPLE_TYPE.encode() + b"\0")
    item.properties.insert(0, Property(auxiliary_type, is_essential=True))
    image_id = file.add_item(item, b"auxl", [file.primary_id])
    packet = create_xmp(
        attributes=f'xmlns:h="http://ns.apple.com/HDRGainMap/1.0/" {xmp_attributes}'
    )
    file.add_item(Item(b"mime", packet, [], b"application/rdf+xml"), b"cdsc", [image_id])
    return serialize_heif(file)


def test_auxiliary_gain_map_is_rotated_and_edited():
    photo = read_photo(create_heic_with_auxiliary_image('h:HDRGainMapHeadroom="4.5"'))
    saved, losses = transcode(photo.with_pixels(photo.pixels, np.invert), "heic")
    image = pillow_heif.open_heif(saved)
    gain_map = image.get_aux_image(*image.info["aux"][APPLE_TYPE]).to_pillow()
    assert compute_mean_error(gain_map, ~np.rot90(GAIN_MAP, -1)) < 2
    assert b'HDRGainMapHeadroom="4.5"' in saved and not losses
    assert transcode(photo, "png").losses == ["the HDR gain map"]


def test_headroom_moves_from_maker_notes_to_xmp():
    entries = struct.pack(">H" + "HHII" * 2 + "I4i", 2, 33, 10, 1, 44, 48, 10, 1, 52, 0, 3, 2, 1, 1)
    maker_note = Entry.create(UNDEFINED, b"Apple iOS\0\0\1MM" + entries)
    exif = serialize_tiff(Ifd(">", children={EXIF_IFD: Ifd(">", {0x927C: maker_note})}))
    source = create_heic_with_auxiliary_image('h:HDRGainMapVersion="65536"', exif)
    saved, losses = transcode(source, "heic")
    assert b'HDRGainMapHeadroom="4.000000"' in saved and APPLE_TYPE.encode() in saved
    assert b"Apple iOS" not in saved and not losses


def test_gain_map_without_parameters_is_reported():
    source = create_heic_with_auxiliary_image('h:HDRGainMapVersion="65536"')
    saved, losses = transcode(source, "heic")
    assert losses == ["the HDR gain map"] and APPLE_TYPE.encode() not in saved


@pytest.mark.parametrize(("format", "is_declared"), [("heic", True), ("png", False)])
def test_photo_xmp_declares_gain_map_only_if_kept(format, is_declared):
    packet = create_xmp(
        attributes='xmlns:g="http://ns.adobe.com/hdr-gain-map/1.0/" g:Version="1.0"'
    )
    file = create_heic_with_auxiliary_image('h:HDRGainMapHeadroom="4.5"', photo_xmp=packet)
    assert (b'g:Version="1.0"' in transcode(file, format).data) == is_declared


def test_tone_map_item_is_kept():
    file = extract_image(HeifContainer(imagecodecs.avif_encode(PIXELS, speed=10)))
    container = HeifContainer(imagecodecs.avif_encode(GAIN_MAP, speed=10))
    image_id = file.add_item(read_item(container, container.primary_id), b"auxl", [])
    size = Property(serialize_box(b"ispe", struct.pack(">4xII", 96, 64)), is_essential=False)
    file.add_item(Item(b"tmap", TONE_MAP_PARAMETERS, [size]), b"dimg", [file.primary_id, image_id])
    photo = read_photo(serialize_heif(file))
    saved, losses = transcode(photo.with_pixels(PIXELS, np.invert), "avif")
    assert compute_mean_error(imagecodecs.avif_decode(saved), PIXELS) < 2 and not losses
    assert compute_mean_error(imagecodecs.avif_decode(find_gain_map(saved).data), ~GAIN_MAP) < 1
    # libavif validates the parameters, which shows that it recognizes the gain map.
    with pytest.raises(imagecodecs.AvifError, match="tone mapped"):
        imagecodecs.avif_decode(saved.replace(TONE_MAP_PARAMETERS, bytes(len(TONE_MAP_PARAMETERS))))
    invalid = saved.replace(TONE_MAP_PARAMETERS, bytes(len(TONE_MAP_PARAMETERS)))
    saved, losses = transcode(invalid, "avif")
    assert losses == ["the HDR gain map"] and imagecodecs.avif_decode(saved).shape == PIXELS.shape
