"""One photo's state between being accepted and being predicted."""

from recsal.array_types import DeviceArray
from recsal.image.geometry import Shape
from recsal.networks.saliency_model import Model
from recsal.photo import Photo, PhotoSource, read_photo
from recsal.photo.decoding import check_size
from recsal.photo.loading import check_range
from recsal.photo.tensors import (
    Tensor,
    TensorSpec,
    is_plain_rgb,
    is_tensor,
    resize_to_uint8,
    to_channels_last,
)
from recsal.saliency.result import MAX_OVERLAY_SIDE_PX, Saliency


class PredictionRequest:
    """Owns a copy of the photo, so the caller may overwrite its buffer or close its file.

    Attributes:
        photo: The copy. It is a tensor if the backend can resize it on the tensor's device.
        input_shape: The (height, width) of the model's input for this photo.
        byte_count: The memory that `photo` occupies.
    """

    def __init__(self, source: PhotoSource, model: Model, max_pixels: int) -> None:
        self._card = model.card
        self.photo: Photo | Tensor
        if is_tensor(source) and model.backend == "torch" and is_plain_rgb(source):
            self._tensor_spec: TensorSpec | None = TensorSpec.from_tensor(source)
            pixels = to_channels_last(source)
            self._shape: Shape = pixels.shape[0], pixels.shape[1]
            self.input_shape = self._card.get_input_shape(self._shape)
            check_size(self._shape, max_pixels, "photo")
            if pixels.is_floating_point():
                check_range(float(pixels.min()), float(pixels.max()), "photo")
            self.photo, self.byte_count = pixels.clone(), pixels.nbytes
        else:
            photo = read_photo(source, max_pixels)
            self._tensor_spec, self._shape = photo.tensor_spec, photo.shape
            self.input_shape = self._card.get_input_shape(self._shape)
            self.photo = photo = photo.create_downscaled_copy(self.input_shape, MAX_OVERLAY_SIDE_PX)
            self.byte_count = len(photo.file.data) if photo.file else photo.pixels.nbytes

    def create_input(self) -> DeviceArray:
        """Return the photo as (h, w, 3) uint8 sRGB of `input_shape`."""
        if isinstance(self.photo, Photo):
            return self.photo.create_preview(self.input_shape)
        return resize_to_uint8(self.photo, self.input_shape)

    def create_result(self, maps: DeviceArray) -> Saliency:
        """Return the result for the model's (map count, h, w) output."""
        maps = self._tensor_spec.copy_to_device(maps) if self._tensor_spec else maps
        named_maps = dict(zip(self._card.maps, maps, strict=False))
        ranked = tuple(maps[len(named_maps) :])
        return Saliency(self._shape, named_maps[self._card.density], named_maps, ranked, self.photo)
