"""XMP regions and dimensions, transformed from the stored image to the upright one."""

from contextlib import suppress

from recsal.image.geometry import Shape
from recsal.photo.metadata.xmp import Element, Field, list_fields
from recsal.photo.orientation import orient_pair, orient_point

type Size = tuple[float, float]
type Structure = dict[str, Field]

# The Metadata Working Group's areas, and ACDSee's: a center and a size.
AREA_NAMESPACES = ("http://ns.adobe.com/xmp/sType/Area#", "http://ns.acdsee.com/sType/Area#")
DIMENSIONS_NAMESPACES = (
    "http://ns.adobe.com/xap/1.0/sType/Dimensions#",
    "http://ns.acdsee.com/sType/Dimensions#",
)
MICROSOFT_REGION_NAMESPACE = "ns.microsoft.com/photo/1.2/t/Region#"  # under http or https
IPTC_NAMESPACE = "http://iptc.org/std/Iptc4xmpExt/2008-02-29/"
TIFF_NAMESPACE, EXIF_NAMESPACE = "http://ns.adobe.com/tiff/1.0/", "http://ns.adobe.com/exif/1.0/"
AXIS_PROPERTY_PAIRS = (
    ("ImageWidth", "ImageLength"),
    ("XResolution", "YResolution"),
    ("PixelXDimension", "PixelYDimension"),
    ("FocalPlaneXResolution", "FocalPlaneYResolution"),
)
NORMALIZED_SIZE = (1.0, 1.0)


def reset_orientation(root: Element) -> None:
    for element in root.iter("*"):
        for field in list_fields(element):
            if field.qualified_name in (f"{{{TIFF_NAMESPACE}}}Orientation", "tiff:Orientation"):
                field.set_text("1")


def orient_regions(root: Element, orientation: int, upright_shape: Shape) -> None:
    """Transform the regions of the MWG, ACDSee, Microsoft and IPTC schemas in place."""
    pixel_size = upright_shape[1], upright_shape[0]
    for element in root.iter("*"):
        fields = list_fields(element)
        properties = select_fields(fields, TIFF_NAMESPACE, EXIF_NAMESPACE)
        for names in AXIS_PROPERTY_PAIRS:
            _orient_size(properties, names, orientation)
        if is_applied_dimensions(element):
            _orient_size(select_fields(fields, *DIMENSIONS_NAMESPACES), ("w", "h"), orientation)
        with suppress(ValueError):  # coordinates that are not numbers mark no region
            _orient_area(select_fields(fields, *AREA_NAMESPACES), orientation, pixel_size)
            _orient_iptc_boundary(element, orientation, pixel_size)
            for field in list_microsoft_rectangles(element):
                values = [float(value) for value in field.get_text().split(",")]
                rectangle = _orient_rectangle(values, orientation, NORMALIZED_SIZE)
                field.set_text(", ".join(map(format_number, rectangle)))


def is_applied_dimensions(element: Element) -> bool:
    """Return whether `element` is part of the image size that MWG or ACDSee regions refer to."""
    items = element, *element.iterancestors()
    return any(item.tag.endswith("}AppliedToDimensions") for item in items)


def is_area_in_pixels(area: Structure) -> bool:
    return "unit" in area and area["unit"].get_text().startswith("pixel")


def list_microsoft_rectangles(element: Element) -> list[Field]:
    return [
        field
        for field in list_fields(element)
        if field.name == "Rectangle" and MICROSOFT_REGION_NAMESPACE in field.namespace
    ]


def select_fields(fields: list[Field], *namespaces: str) -> Structure:
    return {field.name: field for field in fields if field.namespace in namespaces}


def _orient_size(structure: Structure, names: tuple[str, str], orientation: int) -> None:
    if structure.keys() >= set(names):
        texts = structure[names[0]].get_text(), structure[names[1]].get_text()
        for name, text in zip(names, orient_pair(texts, orientation), strict=True):
            structure[name].set_text(text)


def _orient_area(area: Structure, orientation: int, pixel_size: Size) -> None:
    if area.keys() >= {"x", "y"}:
        size = pixel_size if is_area_in_pixels(area) else NORMALIZED_SIZE
        x, y = float(area["x"].get_text()), float(area["y"].get_text())
        center = orient_point((x, y), orientation, size)
        for name, value in zip("xy", center, strict=True):
            area[name].set_text(format_number(value))
        _orient_size(area, ("w", "h"), orientation)


def _orient_iptc_boundary(element: Element, orientation: int, pixel_size: Size) -> None:
    """Transform a rectangle, a circle or a polygon's vertex."""
    boundary = select_fields(list_fields(element), IPTC_NAMESPACE)
    if not boundary.keys() >= {"rbX", "rbY"}:
        return
    units = (
        field.get_text()
        for item in (element, *element.iterancestors())
        for field in list_fields(item)
        if field.name == "rbUnit"
    )
    size = pixel_size if next(units, None) == "pixel" else NORMALIZED_SIZE
    names = "rbX", "rbY", "rbW", "rbH"
    values = [float(boundary[name].get_text()) if name in boundary else 0 for name in names]
    for name, value in zip(names, _orient_rectangle(values, orientation, size), strict=True):
        if name in boundary:
            boundary[name].set_text(format_number(value))
    if "rbRx" in boundary and size == NORMALIZED_SIZE:  # the radius is relative to the width
        stored_width = orient_pair(pixel_size, orientation)[0]
        radius = float(boundary["rbRx"].get_text()) * stored_width / pixel_size[0]
        boundary["rbRx"].set_text(format_number(radius))


def _orient_rectangle(values: list[float], orientation: int, size: Size) -> list[float]:
    """Transform left, top, width and height."""
    left, top, width, height = values
    x, y = orient_point((left + width / 2, top + height / 2), orientation, size)
    width, height = orient_pair((width, height), orientation)
    return [x - width / 2, y - height / 2, width, height]


def format_number(value: float) -> str:
    return f"{round(value, 8) + 0:.8f}".rstrip("0").rstrip(".")
