"""Assembly of an output file from compressed pixels, the source's metadata and its gain map."""

from collections.abc import Callable

import numpy as np

from recsal.errors import PhotoError, TooLargeError
from recsal.image.color import ColorSpace
from recsal.image.geometry import has_same_aspect_ratio
from recsal.image.resize import resize
from recsal.photo.conversion import ConvertedImage
from recsal.photo.decoding import EncodedImage
from recsal.photo.encoders import compress_image
from recsal.photo.formats import (
    gif,
    heif_gain_map,
    heif_metadata,
    jpeg_metadata,
    multi_picture,
    png_metadata,
    tiff,
    webp,
)
from recsal.photo.formats.heif_gain_map import HeifGainMap
from recsal.photo.formats.multi_picture import GainMap
from recsal.photo.loading import MAX_PIXELS, Photo
from recsal.photo.metadata.cropping import crop_metadata
from recsal.photo.metadata.record import GAIN_MAP_LOSS, Metadata
from recsal.photo.metadata.transfer import convert_for_container, sanitize_metadata
from recsal.photo.metadata.xmp_gain_map import ADOBE_NAMESPACE, remove_gain_map_properties
from recsal.photo.orientation import orient_pixels

CONTAINERS = {"avif": "heif", "heic": "heif"}  # every other format is its own container
METADATA_READERS: dict[str, Callable[[bytes], Metadata]] = {
    "jpeg": jpeg_metadata.read_metadata,
    "png": png_metadata.read_metadata,
    "tiff": tiff.read_metadata,
    "webp": webp.read_metadata,
    "heif": heif_metadata.read_metadata,
    "gif": gif.read_metadata,
}
METADATA_WRITERS: dict[str, Callable[[bytes, Metadata], bytes]] = {
    "jpeg": jpeg_metadata.write_metadata,
    "png": png_metadata.write_metadata,
    "tiff": tiff.write_metadata,
    "webp": webp.write_metadata,
    "heif": heif_metadata.write_metadata,
}


def assemble_file(
    data: bytes, format: str, photo: Photo, keeps_metadata: bool, losses: list[str]
) -> bytes:
    """Add to the compressed pixels `data` what `format` can hold, and the rest to `losses`."""
    container, metadata = CONTAINERS.get(format, format), Metadata()
    gain_map: GainMap | HeifGainMap | None = None
    if source := photo.file:
        source_container = CONTAINERS.get(source.format, source.format)
        source_metadata = METADATA_READERS[source_container](source.data)
        losses += source.header.losses
        if source_container == "jpeg":
            gain_map, trailer_losses = multi_picture.read_trailer(source.data)
            losses += trailer_losses
        elif source_container == "heif":
            gain_map = heif_gain_map.find_gain_map(source.data)
        if gain_map or _declares_gain_map(photo, source_metadata):
            losses.append(GAIN_MAP_LOSS)
        if gain_map and container == source_container:
            edited_data = _edit_gain_map(gain_map.data, format, photo, source)
            gain_map = gain_map._replace(data=edited_data) if edited_data else None
        else:
            gain_map = None
        if keeps_metadata:
            metadata = source_metadata
            sanitize_metadata(metadata, source.header.orientation, source.shape)
            if photo.file_crop:
                crop_metadata(metadata, photo.file_crop)
            # The JPEG writer declares its own gain map, and a lost one must not be declared.
            if container == "jpeg" or (GAIN_MAP_LOSS in losses and not gain_map):
                metadata.xmp_packets = list(map(remove_gain_map_properties, metadata.xmp_packets))
            convert_for_container(metadata, container)
    if isinstance(gain_map, GainMap):
        data = multi_picture.write_with_gain_map(data, metadata, gain_map)
    elif gain_map:
        data = heif_gain_map.write_with_gain_map(data, photo.shape, metadata, gain_map)
    else:
        data = METADATA_WRITERS[container](data, metadata)
    losses[:] = [loss for loss in losses if not (gain_map and loss == GAIN_MAP_LOSS)]
    losses += metadata.losses
    return data


def _declares_gain_map(photo: Photo, metadata: Metadata) -> bool:
    """Lightroom also writes the gain map's namespace to HDR files that have no gain map."""
    namespace = ADOBE_NAMESPACE.encode()
    return not photo.space.is_hdr and any(namespace in packet for packet in metadata.xmp_packets)


def _edit_gain_map(data: bytes, format: str, photo: Photo, source: EncodedImage) -> bytes | None:
    """Return the gain map in `format`, upright and edited as `photo` was, or None if damaged."""
    try:
        file = EncodedImage(data, MAX_PIXELS, PhotoError)
        if file.format == "jpeg":
            file.header = file.header._replace(orientation=1)
        pixels = file.decode()
    except (PhotoError, TooLargeError):
        return None
    if file.header.orientation == 1:  # some writers rotate only the primary image
        pixels = orient_pixels(pixels, source.header.orientation)
    if pixels.ndim == 3 and file.format != "jpeg" and (pixels == pixels[..., :1]).all():
        pixels = np.ascontiguousarray(pixels[..., 0])  # monochrome HEIF is decoded as RGB
    height, width = pixels.shape[:2]
    if not has_same_aspect_ratio((height, width), source.shape):  # viewers stretch it to fit
        pixels = resize(pixels, (max(round(width * source.shape[0] / source.shape[1]), 1), width))
    for apply_edit in photo.gain_map_edits:
        pixels = apply_edit(pixels)
    pixels = np.atleast_3d(pixels)
    space = ColorSpace(pixels.shape[2], file.header.profile)
    return compress_image(ConvertedImage(pixels, space, file.header.bit_depth), format, None, file)
