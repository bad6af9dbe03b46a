"""Pixel dimensions and regions in upright metadata, updated for a crop.

A region is clipped to the crop. One outside the crop is removed, with its person's name.
"""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from itertools import pairwise

import numpy as np
from numpy.typing import ArrayLike

from recsal.array_types import DoubleArray
from recsal.image.roi import Roi
from recsal.photo.metadata import exif, xmp, xmp_regions
from recsal.photo.metadata import ifd as types
from recsal.photo.metadata.ifd import Entry, Ifd
from recsal.photo.metadata.record import Metadata
from recsal.photo.metadata.xmp import Element, list_fields
from recsal.photo.metadata.xmp_regions import Structure, format_number, select_fields

PANORAMA_NAMESPACE = "http://ns.google.com/photos/1.0/panorama/"
WIDTH_PROPERTIES = ("ImageWidth", "PixelXDimension", "CroppedAreaImageWidthPixels")
HEIGHT_PROPERTIES = ("ImageLength", "PixelYDimension", "CroppedAreaImageHeightPixels")
DIMENSION_NAMESPACES = (xmp_regions.TIFF_NAMESPACE, xmp_regions.EXIF_NAMESPACE, PANORAMA_NAMESPACE)


def crop_metadata(metadata: Metadata, crop: Roi) -> None:
    """Update sanitized `metadata` in place."""
    for ifd in metadata.exif.list_directories():
        _crop_exif_directory(ifd, crop)
    if not metadata.xmp_packets:
        return
    root = xmp.parse_or_create_root(metadata.xmp_packets)
    for element in list(root.iter("*")):
        with suppress(ValueError):  # coordinates that are not numbers mark no region
            _crop_dimensions(element, crop)
            if not all(crop_region(element, crop) for crop_region in REGION_CROP_FUNCTIONS):
                _remove_list_item(element)
    metadata.xmp_packets = [xmp.serialize_packet(root)]


def _crop_exif_directory(ifd: Ifd, crop: Roi) -> None:
    for tags in exif.DIMENSION_TAG_PAIRS:
        for tag, length in zip(tags, crop.box.shape[::-1], strict=True):
            if tag in ifd.entries:
                ifd.entries[tag] = Entry.create(types.LONG, length)
    for tag in (exif.SUBJECT_AREA, exif.SUBJECT_LOCATION):
        if len(values := ifd.get_integers(tag)) >= 2:  # the center, then an optional size
            if _clip_points(values[:2], crop, is_in_pixels=True) is None:
                del ifd.entries[tag]
            else:
                center = values[0] - crop.box.x0, values[1] - crop.box.y0
                ifd.entries[tag] = Entry.create(types.SHORT, [*center, *values[2:]])


def _crop_dimensions(element: Element, crop: Roi) -> None:
    fields, (height, width) = list_fields(element), crop.box.shape
    values = dict.fromkeys(WIDTH_PROPERTIES, width) | dict.fromkeys(HEIGHT_PROPERTIES, height)
    properties = select_fields(fields, *DIMENSION_NAMESPACES)
    for name, offset in (("Left", crop.box.x0), ("Top", crop.box.y0)):
        if field := properties.get(f"CroppedArea{name}Pixels"):
            field.set_text(format_number(float(field.get_text()) + offset))
    _set_numbers(properties, list(values), list(values.values()))
    if xmp_regions.is_applied_dimensions(element):
        dimensions = select_fields(fields, *xmp_regions.DIMENSIONS_NAMESPACES)
        _set_numbers(dimensions, "wh", (width, height))


def _crop_area(element: Element, crop: Roi) -> bool:
    """Crop an MWG or ACDSee area, and return whether it is inside the crop."""
    area = select_fields(list_fields(element), *xmp_regions.AREA_NAMESPACES)
    if not area.keys() >= {"x", "y"}:
        return True
    is_in_pixels = xmp_regions.is_area_in_pixels(area)
    center, size = _get_numbers(area, "xy"), _get_numbers(area, "wh")
    corners = _clip_points([center - size / 2, center + size / 2], crop, is_in_pixels)
    if corners is None:
        return False
    _set_numbers(area, "xywh", [*corners.mean(0), *(corners[1] - corners[0])])
    if not is_in_pixels:  # a circle's diameter is relative to the shorter side
        _set_numbers(area, "d", _get_numbers(area, "d") * min(crop.shape) / min(crop.box.shape))
    return True


def _crop_microsoft_rectangle(element: Element, crop: Roi) -> bool:
    for field in xmp_regions.list_microsoft_rectangles(element):
        left, top, width, height = map(float, field.get_text().split(","))
        corners = _clip_points([left, top, left + width, top + height], crop, is_in_pixels=False)
        if corners is None:
            return False
        field.set_text(", ".join(map(format_number, [*corners[0], *(corners[1] - corners[0])])))
    return True


def _crop_iptc_boundary(element: Element, crop: Roi) -> bool:
    """Crop a rectangle, a circle or a polygon, and return whether it is inside the crop."""
    if not element.tag.endswith("}RegionBoundary"):
        return True
    structures = [
        select_fields(list_fields(item), xmp_regions.IPTC_NAMESPACE) for item in element.iter("*")
    ]
    vertices = [structure for structure in structures if structure.keys() >= {"rbX", "rbY"}]
    is_in_pixels = any(
        "rbUnit" in structure and structure["rbUnit"].get_text() == "pixel"
        for structure in structures
    )
    if not vertices:
        return True
    starts = np.array([_get_numbers(vertex, ("rbX", "rbY")) for vertex in vertices])
    ends = starts + [_get_numbers(vertex, ("rbW", "rbH")) for vertex in vertices]
    points = _clip_points(np.hstack([starts, ends]), crop, is_in_pixels)
    if points is None:
        return False
    for vertex, (start, end) in zip(vertices, points.reshape(-1, 2, 2), strict=True):
        _set_numbers(vertex, ("rbX", "rbY", "rbW", "rbH"), [*start, *(end - start)])
        if not is_in_pixels:  # a circle's radius is relative to the width
            scale = crop.shape[1] / crop.box.shape[1]
            _set_numbers(vertex, ["rbRx"], _get_numbers(vertex, ["rbRx"]) * scale)
    return True


REGION_CROP_FUNCTIONS = _crop_area, _crop_microsoft_rectangle, _crop_iptc_boundary


def _clip_points(coordinates: ArrayLike, crop: Roi, is_in_pixels: bool) -> DoubleArray | None:
    """Return (n, 2) x and y relative to the crop, or None if their bounding box is outside it."""
    points, crop_size = np.reshape(coordinates, (-1, 2)).astype(float), crop.box.shape[::-1]
    points = (points if is_in_pixels else points * crop.shape[::-1]) - crop.box[:2]
    if (points.max(0) < 0).any() or (points.min(0) >= crop_size).any():
        return None
    clipped: DoubleArray = np.clip(points, 0, crop_size)
    return clipped if is_in_pixels else clipped / crop_size


def _remove_list_item(element: Element) -> None:
    """Remove the nearest `rdf:li` that is or contains `element`."""
    for item, parent in pairwise([element, *element.iterancestors()]):
        if item.tag == f"{xmp.RDF}li":
            return parent.remove(item)


def _get_numbers(structure: Structure, names: Sequence[str]) -> DoubleArray:
    return np.array(
        [float(structure[name].get_text()) if name in structure else 0 for name in names]
    )


def _set_numbers(structure: Structure, names: Sequence[str], values: Iterable[float]) -> None:
    for name, value in zip(names, values, strict=True):
        if name in structure:
            structure[name].set_text(format_number(value))
