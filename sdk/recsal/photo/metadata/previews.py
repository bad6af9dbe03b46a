"""Detection of metadata values that are, or could be, a copy of the unedited image."""

import binascii
import re

IMAGE_SIGNATURE = re.compile(
    rb"\xff\xd8\xff[\xc0-\xfe]|\x89PNG\r\n|GIF8[79]a.{6}[\0\x31]|RIFF....WEBP"
    rb"|\0\0\0.ftyp|II\*\0...\0|MM\0\*\0|BM...\0\0\0\0\0..\0\0"
    rb"|\0\0\0\x0c(?:JXL |jP  )|\xff\x4f\xff\x51",
    re.DOTALL,
)
BASE64_RUN = re.compile(rb"[A-Za-z0-9+/_-]{64,}")
HEXADECIMAL_RUN = re.compile(rb"(?:[0-9A-Fa-f]{2}){48,}")
URL_SAFE_TO_STANDARD_BASE64 = bytes.maketrans(b"-_", b"+/")
CONTROL_CHARACTER = re.compile(r"[\x01-\x08\x0e-\x1a]")

MIN_IMAGE_BYTES = 64
# Binary data of unknown meaning may be pixels without a header. This much is 18x18 RGB pixels.
MAX_OPAQUE_BYTES = 1024
MIN_BASE64_LINE_LENGTH = 48
MIN_BASE64_DISTINCT_CHARACTERS = 40


def contains_image(value: bytes) -> bool:
    """Return whether `value` has an image or video file in it: binary, Base64 or hexadecimal."""
    if len(value) < MIN_IMAGE_BYTES:
        return False
    if IMAGE_SIGNATURE.search(value):
        return True
    text = value.translate(None, b" \t\r\n\0")  # line breaks, and the high bytes of UTF-16
    for run in BASE64_RUN.findall(text):
        run = run.translate(URL_SAFE_TO_STANDARD_BASE64)
        for start in range(4):  # the run may begin with a label
            end = len(run) - (len(run) - start) % 4
            if _has_encoded_signature(binascii.a2b_base64(run[start:end])):
                return True
    return any(
        _has_encoded_signature(binascii.a2b_hex(digits))
        for run in HEXADECIMAL_RUN.findall(text)
        for digits in (run, run[1:-1])
    )


def _has_encoded_signature(decoded: bytes) -> bool:
    """Search only the start: megabytes of ordinary text decode to a signature by chance."""
    return IMAGE_SIGNATURE.search(decoded, 0, MAX_OPAQUE_BYTES) is not None


def is_opaque_data(value: bytes) -> bool:
    """Return whether `value` is binary or Base64 data that is large enough to be an image."""
    if len(value) <= MAX_OPAQUE_BYTES:
        return False
    try:
        text = value.replace(b"\0", b"").decode()
    except UnicodeDecodeError:
        return True
    return CONTROL_CHARACTER.search(text) is not None or is_base64_data(value)


def is_base64_data(text: bytes) -> bool:
    """Return whether `text` is one Base64 value that is large enough to be an image."""
    lines = text.split()
    joined = b"".join(lines).rstrip(b"=\0")
    return (
        len(joined) > max(MAX_OPAQUE_BYTES * 4 // 3, MIN_BASE64_LINE_LENGTH * len(lines))
        and BASE64_RUN.fullmatch(joined) is not None
        and len(set(joined)) >= MIN_BASE64_DISTINCT_CHARACTERS
    )
