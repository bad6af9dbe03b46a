"""Batched JPEG decoding and resizing on a GPU, with TorchCodec's nvJPEG decoder."""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torchcodec.decoders import decode_jpeg

from recsal.array_types import RgbImage
from recsal.backends.dynamic_batching import DynamicBatcher
from recsal.image.geometry import Shape
from recsal.image.resize import iterate_resize_steps
from recsal.photo import Photo
from recsal.photo.decoding import EncodedImage
from recsal.photo.formats import jpeg
from recsal.photo.orientation import EXIF_ORIENTATION_TRANSFORMS

MAX_BATCH_PIXEL_COUNT = 1 << 26  # about 1 GB of device memory while a batch is resized
SUPPORTED_BAND_COUNT, SUPPORTED_BIT_DEPTH = 3, 8


class _Request(NamedTuple):
    file: EncodedImage
    data: torch.Tensor
    output_shape: Shape


class JpegDecoder:
    """Computes `Photo.create_preview` on `device`. Concurrent calls share batches."""

    def __init__(self, device: str) -> None:
        self._device = torch.device(device)
        self._batcher = DynamicBatcher(self._decode_requests)

    def create_previews(self, photos: list[tuple[Photo, Shape]]) -> list[RgbImage | None]:
        """Return each photo at its shape in sRGB, or None if the CPU must decode it.

        That applies to other formats, to gray and CMYK JPEGs, and to a JPEG that is truncated or
        in a batch that the decoder rejects. The CPU decoder then reports any error by file.
        """
        requests = {
            index: request
            for index, (photo, shape) in enumerate(photos)
            if (request := _create_request(photo, shape))
        }
        if len(requests) == 1:
            images = [self._batcher.process_request(*requests.values())]
        else:
            images = self._decode_requests(list(requests.values()))
        previews: list[RgbImage | None] = [None] * len(photos)
        for index, image in zip(requests, images, strict=True):
            if image is not None:
                photo, shape = photos[index]
                previews[index] = photo.render_srgb_preview(image, shape)  # applies its profile
        return previews

    def _decode_requests(self, requests: list[_Request]) -> list[RgbImage | None]:
        images: list[RgbImage | None] = []
        for batch in _split_by_pixel_count(requests):
            try:
                images += self._decode_batch(batch)
            except RuntimeError:  # an unsupported or damaged file, or no free device memory
                images += [None] * len(batch)
        return images

    def _decode_batch(self, requests: list[_Request]) -> list[RgbImage]:
        decoded = decode_jpeg([request.data for request in requests], device=self._device)
        indices_by_geometry = defaultdict(list)
        for index, (file, _, output_shape) in enumerate(requests):
            indices_by_geometry[file.shape, file.header.orientation, output_shape].append(index)
        images: dict[int, RgbImage] = {}
        for (_, orientation, output_shape), indices in indices_by_geometry.items():
            is_transposed, mirrors_x, mirrors_y = EXIF_ORIENTATION_TRANSFORMS[orientation]
            batch = torch.stack([decoded[index] for index in indices]).float()
            stored_shape = output_shape[::-1] if is_transposed else output_shape
            for shape in iterate_resize_steps(tuple(batch.shape[2:]), stored_shape):
                batch = F.interpolate(batch, shape, mode="bilinear")
            batch = (batch.mT if is_transposed else batch).flip([-1] * mirrors_x + [-2] * mirrors_y)
            pixels = batch.round().byte().permute(0, 2, 3, 1).contiguous().numpy(force=True)
            images.update(zip(indices, pixels, strict=True))
        return [images[index] for index in range(len(requests))]


def _create_request(photo: Photo, output_shape: Shape) -> _Request | None:
    file = photo.file
    if file is None or file.format != "jpeg" or photo.is_decoded:
        return None
    segments = list(jpeg.iterate_segments(file.data))
    scan_offset = segments[-1].end
    is_truncated = file.data.rfind(jpeg.END_OF_IMAGE, scan_offset) < 0
    sample_format = file.header.band_count, file.header.bit_depth
    if is_truncated or sample_format != (SUPPORTED_BAND_COUNT, SUPPORTED_BIT_DEPTH):
        return None
    # Without APP1 (EXIF), TorchCodec applies no orientation, so both paths use `file.header`'s.
    header = [
        jpeg.serialize_segment(x.marker, x.payload) for x in segments if x.marker != jpeg.APP1
    ]
    data = bytearray().join([jpeg.START_OF_IMAGE, *header, memoryview(file.data)[scan_offset:]])
    return _Request(file, torch.frombuffer(data, dtype=torch.uint8), output_shape)


def _split_by_pixel_count(requests: list[_Request]) -> Iterator[list[_Request]]:
    batch: list[_Request] = []
    pixel_count = 0
    for request in requests:
        batch.append(request)
        pixel_count += request.file.shape[0] * request.file.shape[1]
        if pixel_count >= MAX_BATCH_PIXEL_COUNT:
            yield batch
            batch, pixel_count = [], 0
    if batch:
        yield batch
