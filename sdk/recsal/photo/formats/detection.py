"""Identification of a file's format by its content, never by its name."""

import re

from recsal.photo.metadata import ifd

SIGNATURE_BYTES = 256
SIGNATURES = {
    "jpeg": re.compile(rb"\xff\xd8\xff"),
    "png": re.compile(rb"\x89PNG"),
    "tiff": re.compile(b"|".join(map(re.escape, ifd.SIGNATURES))),
    "gif": re.compile(rb"GIF8"),
    "webp": re.compile(rb"RIFF....WEBP", re.DOTALL),
}
HEIF_BRANDS = {
    "avif": {b"avif", b"avis"},
    "heic": {b"heic", b"heix", b"heim", b"heis", b"hevc", b"hevx", b"mif1", b"msf1"},
}
RAW_SIGNATURES = {
    "Canon CR2": rb"(?:II\*\0|MM\0\*)....CR\x02",
    "Canon CR3": rb"....ftypcrx ",
    "Canon CRW": rb"......HEAPCCDR",
    "Fujifilm RAF": rb"FUJIFILM",
    "Minolta MRW": rb"\0MRM",
    "Olympus ORF": rb"IIR[OS]|MMOR",
    "Panasonic RW2": rb"IIU\0",
    "Phase One IIQ": rb"(?:II\*\0|MM\0\*)....(?:IIII|MMMM)",
    "Sigma X3F": rb"FOVb",
}


def detect_format(signature: bytes) -> str:
    """Return the format of a file from its first `SIGNATURE_BYTES`.

    Raises:
        ValueError: It is a raw file, or not a supported format.
    """
    for name, pattern in RAW_SIGNATURES.items():
        if re.match(pattern, signature, re.DOTALL):
            raise create_raw_error(name)
    for format, compiled_pattern in SIGNATURES.items():
        if compiled_pattern.match(signature):
            return format
    if signature.startswith(b"ftyp", 4):
        box_end = min(int.from_bytes(signature[:4]), len(signature))
        brands = {signature[offset : offset + 4] for offset in range(8, box_end, 4)}
        for format, format_brands in HEIF_BRANDS.items():
            if brands & format_brands:
                return format
    if not signature:
        raise ValueError("it is empty, or was read to its end")
    raise ValueError("it is not a JPEG, PNG, TIFF, WebP, AVIF, HEIC or GIF file")


def create_raw_error(name: str) -> ValueError:
    return ValueError(f"it is a camera raw file ({name}): develop it to a TIFF or a JPEG first")
