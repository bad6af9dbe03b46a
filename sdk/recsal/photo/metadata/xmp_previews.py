"""Removal of the XMP properties that hold, or point at, other images and video."""

from collections.abc import Callable

from recsal.photo.metadata.previews import contains_image, is_base64_data
from recsal.photo.metadata.record import DEPTH_MAP_LOSS, MOTION_VIDEO_LOSS
from recsal.photo.metadata.xmp import RDF, Element, Field, list_fields

# Each with the loss to report, if there is one.
REMOVED_NAMESPACES = {
    "http://ns.adobe.com/xap/1.0/g/img/": None,
    "http://ns.google.com/photos/1.0/container/": None,
    "http://ns.google.com/photos/1.0/image/": "the embedded original image",
    "http://ns.google.com/photos/1.0/depthmap/": DEPTH_MAP_LOSS,
    "http://ns.google.com/photos/dd/1.0/device/": DEPTH_MAP_LOSS,
}
REMOVED_NAME_PREFIXES = {
    "Thumbnails": None,
    "HasExtendedXMP": None,
    "MotionPhoto": MOTION_VIDEO_LOSS,
    "MicroVideo": MOTION_VIDEO_LOSS,
}
DISABLED_FLAG = "0"  # as in MotionPhoto="0"


def remove_previews(root: Element, losses: list[str]) -> None:
    """Remove them from `root`, and add the ones that must be reported to `losses`."""
    remove_fields(root, lambda field: _is_known_preview(field, losses))
    remove_encoded_images(root, losses)


def remove_encoded_images(root: Element, losses: list[str]) -> None:
    """Remove every value that may be an image, whatever its property's name."""
    remove_fields(root, lambda field: _is_encoded_image(field, losses))
    for node in root.iter():  # what remains is not a field: comments, and text between elements
        if _may_hold_image(node.tail or ""):
            node.tail = None
        if (node is root or not isinstance(node.tag, str)) and _may_hold_image(node.text or ""):
            node.text = ""


def remove_fields(root: Element, should_remove: Callable[[Field], bool]) -> None:
    pending_elements = [root]
    while pending_elements:
        for field in list_fields(pending_elements.pop()):
            if should_remove(field):
                field.remove()
            elif field.element is not None:
                pending_elements.append(field.element)


def _is_encoded_image(field: Field, losses: list[str]) -> bool:
    may_hold_image = _may_hold_image(field.get_text())
    # The maker notes of Google's camera are removed without a report, as all maker notes are.
    if may_hold_image and "makernote" not in field.name.lower():
        losses.append(f"the binary data in XMP property {_get_property_name(field)}")
    return may_hold_image


def _is_known_preview(field: Field, losses: list[str]) -> bool:
    matches = [loss for name, loss in REMOVED_NAME_PREFIXES.items() if field.name.startswith(name)]
    if (namespace := field.namespace.rstrip("/") + "/") in REMOVED_NAMESPACES:
        matches.append(REMOVED_NAMESPACES[namespace])
    if field.get_text() != DISABLED_FLAG:
        losses.extend(filter(None, matches))
    return bool(matches)


def _may_hold_image(text: str) -> bool:
    return contains_image(encoded := text.encode()) or is_base64_data(encoded)


def _get_property_name(field: Field) -> str:
    """Return the field's name, or for an array item the name of the array."""
    if not field.qualified_name.startswith(RDF):
        return field.name
    ancestors = (field.parent, *field.parent.iterancestors())
    names = (item.tag for item in ancestors if not item.tag.startswith(RDF))
    return next(names, field.name).rpartition("}")[2]
