"""ICC profiles for color spaces that a file describes by code points or chromaticities."""

import struct

import numpy as np
import pyvips
from numpy.typing import ArrayLike

from recsal.image.cicp import (
    CHROMATICITIES,
    D50_XYZ,
    GAMMAS,
    PRIMARIES_BT709,
    PRIMARIES_DISPLAY_P3,
    Chromaticities,
    Cicp,
    compute_xyz_matrix,
)

HEADER_BYTES, TAG_ENTRY_BYTES = 128, 12
COLOR_SPACE_FIELD = slice(16, 20)  # of the header
COLOR_SPACE_SIGNATURES = {1: b"GRAY", 3: b"RGB ", 4: b"CMYK"}  # by channel count
SRGB_CURVE_PARAMETERS = (2.4, 1 / 1.055, 0.055 / 1.055, 1 / 12.92, 0.04045)


def matches_channel_count(profile: bytes | None, channel_count: int) -> bool:
    return (
        profile is not None and profile[COLOR_SPACE_FIELD] == COLOR_SPACE_SIGNATURES[channel_count]
    )


def read_profile_cicp(profile: bytes | None) -> Cicp | None:
    """Return the code points in the `cicp` tag, with which a profile declares PQ or HLG."""
    if profile is None:
        return None
    table_start = HEADER_BYTES + 4
    table_size = int.from_bytes(profile[HEADER_BYTES:table_start]) * TAG_ENTRY_BYTES
    for offset in range(table_start, min(table_start + table_size, len(profile)), TAG_ENTRY_BYTES):
        if profile.startswith(b"cicp", offset):
            start = int.from_bytes(profile[offset + 4 : offset + 8]) + 8
            return Cicp(*profile[start : start + 2]) if start + 2 <= len(profile) else None
    return None


def create_cicp_profile(cicp: Cicp, channel_count: int) -> bytes | None:
    """Return a profile for SDR code points, or None if they describe sRGB."""
    gamma = GAMMAS.get(cicp.transfer)
    if gamma is None:
        if channel_count == 1 or cicp.chromaticities == CHROMATICITIES[PRIMARIES_BT709]:
            return None
        if cicp.primaries == PRIMARIES_DISPLAY_P3:
            return bytes(pyvips.Image.profile_load("p3"))
    return create_profile(cicp.chromaticities, gamma, channel_count)


def create_profile(
    chromaticities: Chromaticities, gamma: float | None, channel_count: int
) -> bytes:
    """Return a version 4 gray or RGB display profile. `gamma=None` is the sRGB curve."""
    function_type, parameters = (0, (gamma,)) if gamma else (3, SRGB_CURVE_PARAMETERS)
    curve = struct.pack(">4s4xH2x", b"para", function_type) + _pack_fixed_point(parameters)
    tags = {
        b"desc": _pack_text("Calibrated gray" if channel_count == 1 else "Calibrated RGB"),
        b"cprt": _pack_text("CC0"),
        b"wtpt": _pack_xyz(D50_XYZ),
    }
    if channel_count == 1:
        tags[b"kTRC"] = curve
    else:
        columns = compute_xyz_matrix(chromaticities).T
        for channel, column in zip((b"r", b"g", b"b"), columns, strict=True):
            tags |= {channel + b"XYZ": _pack_xyz(column), channel + b"TRC": curve}
    table, payload = struct.pack(">I", len(tags)), b""
    payload_start = HEADER_BYTES + len(table) + TAG_ENTRY_BYTES * len(tags)
    for signature, value in tags.items():
        table += struct.pack(">4sII", signature, payload_start + len(payload), len(value))
        payload += value + bytes(-len(value) % 4)
    header = struct.pack(
        ">I4xI4s4s4s3H6x4s28x12s48x",
        payload_start + len(payload),
        0x04300000,  # version
        b"mntr",
        COLOR_SPACE_SIGNATURES[channel_count],
        b"XYZ ",
        *(2000, 1, 1),  # a constant creation date keeps output files reproducible
        b"acsp",
        _pack_fixed_point(D50_XYZ),
    )
    return header + table + payload


def _pack_fixed_point(values: ArrayLike) -> bytes:
    return bytes(np.rint(np.asarray(values, np.float64) * (1 << 16)).astype(">i4"))


def _pack_xyz(values: ArrayLike) -> bytes:
    return b"XYZ " + bytes(4) + _pack_fixed_point(values)


def _pack_text(text: str) -> bytes:
    encoded = text.encode("utf-16-be")
    return struct.pack(">4s4xII4sII", b"mluc", 1, 12, b"enUS", len(encoded), 28) + encoded
