import re

import pytest

from recsal import Box
from recsal.photo import read_photo
from support.photo_files import (
    EXIF_IFD,
    ORIENTATION,
    create_exif,
    create_file,
    create_xmp,
    open_file,
    transcode,
)

RIGHT_HALF = Box(48, 0, 96, 64)
PIXEL_X_DIMENSION, PIXEL_Y_DIMENSION, SUBJECT_AREA, SUBJECT_LOCATION = 40962, 40963, 37396, 41492
NAMESPACES = (
    'xmlns:a="http://ns.adobe.com/xmp/sType/Area#" '
    'xmlns:m="http://ns.microsoft.com/photo/1.2/t/Region#" '
    'xmlns:i="http://iptc.org/std/Iptc4xmpExt/2008-02-29/" '
    'xmlns:p="http://ns.google.com/photos/1.0/panorama/"'
)
VERTEX = '<rdf:li i:rbX="{}" i:rbY="{}"/>'


def crop_xmp(content, attributes=""):
    source = create_file("JPEG", xmp=create_xmp(content, f"{NAMESPACES} {attributes}"))
    return open_file(transcode(read_photo(source).crop(RIGHT_HALF), "jpeg").data).info["xmp"]


def create_polygon(*points):
    vertices = "".join(VERTEX.format(*point) for point in points)
    return f"<i:RegionBoundary><i:rbVertices>{vertices}</i:rbVertices></i:RegionBoundary>"


@pytest.mark.parametrize(
    ("region", "expected_numbers"),
    [
        ('<dc:Area a:x="0.75" a:y="0.5" a:w="0.1" a:h="0.2"/>', [0.5, 0.5, 0.2, 0.2]),
        ('<dc:Area a:x="0.5" a:y="0.5" a:w="0.2" a:h="0.2"/>', [0.1, 0.5, 0.2, 0.2]),
        ('<dc:Area a:x="60" a:y="9" a:w="8" a:h="6" a:unit="pixel"/>', [12, 9, 8, 6]),
        ('<dc:Area a:x="0.2" a:y="0.5" a:w="0.1" a:h="0.2"/>', None),
        ("<m:Rectangle>0.6, 0.1, 0.2, 0.3</m:Rectangle>", [0.2, 0.1, 0.4, 0.3]),
        ("<m:Rectangle>0.1, 0.1, 0.2, 0.3</m:Rectangle>", None),
        ('<i:RegionBoundary i:rbX="0.75" i:rbY="0.5" i:rbRx="0.1"/>', [0.5, 0.5, 0.2]),
        (create_polygon((0.4, 0.1), (0.75, 0.2), (1, 0.9)), [0, 0.1, 0.5, 0.2, 1, 0.9]),
        (create_polygon((0.1, 0.1), (0.3, 0.2), (0.2, 0.9)), None),
    ],
)
def test_crop_moves_region_or_removes_it_with_its_name(region, expected_numbers):
    item = f'<rdf:li rdf:parseType="Resource"><dc:Name>Ada</dc:Name>{region}</rdf:li>'
    packet = crop_xmp(f"<dc:Regions><rdf:Bag>{item}</rdf:Bag></dc:Regions>").decode()
    _, name, remainder = packet.partition("Ada")
    numbers = [float(number) for number in re.findall(r"[\d.]+", remainder)]
    assert (numbers if name else None) == expected_numbers


def test_crop_updates_panorama_area():
    template = 'p:CroppedAreaLeftPixels="{}" p:CroppedAreaImageWidthPixels="{}"'
    assert template.format(58, 48).encode() in crop_xmp("", template.format(10, 96))


def test_repeated_crop_updates_exif_after_orientation():
    tags = {
        PIXEL_X_DIMENSION: 96,
        PIXEL_Y_DIMENSION: 64,
        SUBJECT_AREA: (70, 13, 8, 6),
        SUBJECT_LOCATION: (5, 5),
    }
    photo = read_photo(create_file("JPEG", exif=create_exif({ORIENTATION: 6, EXIF_IFD: tags})))
    saved, _ = transcode(photo.crop(Box(0, 20, 64, 96)).crop(Box(10, 10, 64, 60)), "jpeg")
    assert open_file(saved).getexif().get_ifd(EXIF_IFD) == {
        PIXEL_X_DIMENSION: 54,
        PIXEL_Y_DIMENSION: 50,
        SUBJECT_AREA: (40, 40, 6, 8),
    }
