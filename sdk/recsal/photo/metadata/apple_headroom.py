"""The headroom of Apple's first gain maps, which only the maker notes state.

Maker notes are never saved, so the value moves to the gain map's XMP, where later iPhones store it.
"""

from recsal.photo.metadata import xmp
from recsal.photo.metadata.ifd import SIGNED_RATIONAL, Ifd, read_ifd
from recsal.photo.metadata.xmp_gain_map import APPLE_NAMESPACE, GAIN_MAP_PROPERTY

MAKER_NOTE_HEADER = b"Apple iOS\0\0\1MM"  # an IFD follows, with offsets from the header's start
MAX_MAKER_NOTE_BYTES = 65536
HEADROOM_TAG, GAIN_TAG = 33, 48
LOW_GAIN_LIMIT = 0.01
# From Apple's "Applying Apple HDR effect to your photos": the slope and intercept of the stops
# as a function of the gain, by (headroom tag >= 1, gain > LOW_GAIN_LIMIT).
STOPS_COEFFICIENTS = {
    (False, False): (-20.0, 1.8),
    (False, True): (-0.101, 1.601),
    (True, False): (-70.0, 3.0),
    (True, True): (-0.303, 2.303),
}
VERSION_WITH_HEADROOM = 0x20000


def add_apple_headroom(packet: bytes, file_data: bytes) -> bytes:
    """Return a gain map's XMP `packet`, with any missing headroom from the file's maker notes."""
    if APPLE_NAMESPACE.encode() not in packet or GAIN_MAP_PROPERTY.search(packet):
        return packet
    root, _ = xmp.parse_packet(packet)
    if root is None or (headroom := _read_headroom(file_data)) is None:
        return packet
    for description in xmp.iterate_descriptions(root):
        for field in xmp.list_fields(description):
            if (field.namespace, field.name) == (APPLE_NAMESPACE, "HDRGainMapVersion"):
                field.remove()
    xmp.get_rdf_element(root).append(
        xmp.parse_element(
            f'<rdf:Description xmlns:rdf="{xmp.RDF[1:-1]}" xmlns:HDRGainMap="{APPLE_NAMESPACE}" '
            f'rdf:about="" HDRGainMap:HDRGainMapVersion="{VERSION_WITH_HEADROOM}" '
            f'HDRGainMap:HDRGainMapHeadroom="{headroom:.6f}"/>'
        )
    )
    return xmp.serialize_packet(root)


def _read_headroom(file_data: bytes) -> float | None:
    if (start := file_data.find(MAKER_NOTE_HEADER)) < 0:
        return None
    try:
        tiff = b"MM\0*" + file_data[start + 4 : start + MAX_MAKER_NOTE_BYTES]
        ifd = read_ifd(tiff, len(MAKER_NOTE_HEADER))
    except ValueError:
        return None
    if (headroom_value := _read_fraction(ifd, HEADROOM_TAG)) is None:
        return None
    gain = max(_read_fraction(ifd, GAIN_TAG) or 0, 0)
    slope, intercept = STOPS_COEFFICIENTS[headroom_value >= 1, gain > LOW_GAIN_LIMIT]
    return float(2 ** max(slope * gain + intercept, 0))


def _read_fraction(ifd: Ifd, tag: int) -> float | None:
    values = ifd.get_integers(tag)
    if values and ifd.entries[tag].type == SIGNED_RATIONAL and values[1]:
        return values[0] / values[1]
    return None
