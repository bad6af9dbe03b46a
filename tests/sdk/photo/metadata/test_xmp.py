import hashlib
import re
from xml.etree import ElementTree

import pytest

from support.photo_files import (
    ORIENTATION,
    create_exif,
    create_file,
    create_xmp,
    open_file,
    transcode,
)

EXTENSION_PREFIX = b"http://ns.adobe.com/xmp/extension/\0"
RIGHTS = "<dc:rights>Example Studio</dc:rights>"


def create_large_xmp(item_count):
    items = "".join(f"<rdf:li>xmp.did:{index:032x}</rdf:li>" for index in range(item_count))
    return create_xmp(f"{RIGHTS}<dc:relation><rdf:Bag>{items}</rdf:Bag></dc:relation>")


def list_texts(packet):
    return sorted(ElementTree.fromstring(packet).itertext())


def save_rotated(content, attributes, orientation=6):
    exif = create_exif({ORIENTATION: orientation})
    source = create_file("JPEG", exif=exif, xmp=create_xmp(content, attributes))
    return open_file(transcode(source, "jpeg").data).info["xmp"].decode()


def test_packet_that_fills_one_segment_is_unchanged():
    packet = create_large_xmp(1120)
    saved, losses = transcode(create_file("JPEG", xmp=packet), "jpeg")
    assert len(packet) > 64_000 and open_file(saved).info["xmp"] == packet and not losses


def test_larger_packet_round_trips_through_extended_xmp():
    packet = create_large_xmp(3000)
    saved, losses = transcode(create_file("WEBP", xmp=packet), "jpeg")
    image = open_file(saved)
    chunks = [
        payload.removeprefix(EXTENSION_PREFIX)
        for _, payload in image.applist
        if payload.startswith(EXTENSION_PREFIX)
    ]
    extension = b"".join(chunk[40:] for chunk in chunks)
    guid = hashlib.md5(extension).hexdigest().upper().encode()
    assert {chunk[:36] for chunk in chunks} == {guid + len(extension).to_bytes(4)}
    assert guid in image.info["xmp"] and RIGHTS.encode() in image.info["xmp"] and not losses
    merged = open_file(transcode(saved, "webp").data).info["xmp"]
    assert list_texts(merged) == list_texts(packet) and b"HasExtendedXMP" not in merged


@pytest.mark.parametrize("encoding", ["latin-1", "utf-16-le", "utf-16-be"])
def test_packet_in_other_encoding_becomes_utf8(encoding):
    packet = create_xmp("<dc:title>José</dc:title>").decode().encode(encoding)
    saved, losses = transcode(create_file("WEBP", xmp=packet), "png")
    assert list_texts(open_file(saved).info["xmp"]) == ["José"] and not losses


def test_truncated_packet_is_recovered_and_reported():
    saved, losses = transcode(create_file("JPEG", xmp=create_xmp(RIGHTS)[:-30]), "jpeg")
    assert list_texts(open_file(saved).info["xmp"]) == ["Example Studio"]
    assert losses == ["the damaged part of the XMP data"]


@pytest.mark.parametrize(
    ("orientation", "expected"),
    [
        (2, [0.8, 0.3, 0.1, 0.2]),
        (3, [0.8, 0.7, 0.1, 0.2]),
        (4, [0.2, 0.7, 0.1, 0.2]),
        (5, [0.3, 0.2, 0.2, 0.1]),
        (6, [0.7, 0.2, 0.2, 0.1]),
        (7, [0.7, 0.8, 0.2, 0.1]),
        (8, [0.3, 0.8, 0.2, 0.1]),
    ],
)
def test_mwg_region_follows_orientation(orientation, expected):
    packet = save_rotated(
        '<r:AppliedToDimensions d:w="96" d:h="64"/>'
        '<r:Area a:x="0.2" a:y="0.3" a:w="0.1" a:h="0.2"/>',
        'xmlns:r="http://www.metadataworkinggroup.com/schemas/regions/" '
        'xmlns:a="http://ns.adobe.com/xmp/sType/Area#" '
        'xmlns:d="http://ns.adobe.com/xap/1.0/sType/Dimensions#"',
        orientation,
    )
    assert [float(value) for value in re.findall(r' a:.="(.*?)"', packet)] == expected
    assert ('d:w="64" d:h="96"' in packet) == (orientation >= 5)


def test_microsoft_region_follows_orientation():
    packet = save_rotated(
        "<m:Rectangle>0.1, 0.2, 0.3, 0.1</m:Rectangle>",
        'xmlns:m="http://ns.microsoft.com/photo/1.2/t/Region#"',
    )
    assert ">0.7, 0.1, 0.1, 0.3<" in packet


def test_iptc_region_and_orientation_property_are_updated():
    packet = save_rotated(
        '<i:RegionBoundary i:rbUnit="pixel" i:rbX="10" i:rbY="20" i:rbW="30" i:rbH="4"/>',
        'xmlns:i="http://iptc.org/std/Iptc4xmpExt/2008-02-29/" '
        'xmlns:t="http://ns.adobe.com/tiff/1.0/" t:Orientation="6"',
    )
    assert 'i:rbX="40" i:rbY="10" i:rbW="4" i:rbH="30"' in packet and 't:Orientation="1"' in packet
