"""The XMP that tells a viewer how to apply an HDR gain map."""

import re

from recsal.photo.metadata import xmp
from recsal.photo.metadata.xmp_previews import remove_encoded_images, remove_fields

ADOBE_NAMESPACE = "http://ns.adobe.com/hdr-gain-map/1.0/"
APPLE_NAMESPACE = "http://ns.apple.com/HDRGainMap/1.0/"
GAIN_MAP_NAMESPACES = (ADOBE_NAMESPACE, APPLE_NAMESPACE, "http://ns.apple.com/pixeldatainfo/1.0/")
# Apple's gain maps cannot be applied without the headroom.
GAIN_MAP_PROPERTY = re.compile(re.escape(ADOBE_NAMESPACE.encode()) + b"|HDRGainMapHeadroom")


def remove_gain_map_properties(packet: bytes) -> bytes:
    """Return a photo's `packet` without the properties that declare an Adobe gain map."""
    if ADOBE_NAMESPACE.rstrip("/").encode() not in packet:
        return packet
    root = xmp.parse_or_create_root([packet])
    remove_fields(root, lambda field: field.namespace.rstrip("/") + "/" == ADOBE_NAMESPACE)
    return xmp.serialize_packet(root)


def filter_gain_map_xmp(packet: bytes) -> bytes:
    """Return only the gain map's parameters. Some cameras repeat the location here."""
    root, _ = xmp.parse_packet(packet)
    if root is None:
        return b""
    for description in xmp.iterate_descriptions(root):
        for field in xmp.list_fields(description):
            if field.namespace not in (*GAIN_MAP_NAMESPACES, xmp.RDF[1:-1]):
                field.remove()
    remove_encoded_images(root, [])
    return xmp.serialize_packet(root)
