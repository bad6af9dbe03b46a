"""Removal cases with a known background: real objects pasted on other photos."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from recsal.array_types import BoolMask, RgbImage
from recsal.image.geometry import Box, compute_bounding_box, expand_box
from recsal.image.morphology import dilate
from recsal.photo import read_photo

AREA_FRACTION_RANGE = (0.005, 0.06)
MAX_EXTENT_FRACTION = 0.7  # of the background's height and width
EDGE_BLUR_SIGMA_PX = 0.8
LOOSE_MARGIN_FRACTION = 0.015  # of the long side


@dataclass(frozen=True)
class RemovalCase:
    name: str
    background: RgbImage
    photo: RgbImage
    tight_mask: BoolMask

    @property
    def loose_mask(self) -> BoolMask:
        return dilate(self.tight_mask, round(LOOSE_MARGIN_FRACTION * max(self.tight_mask.shape)))


def iterate_objects(directory: Path, half_index: int) -> Iterator[tuple[RgbImage, np.ndarray]]:
    """Yield the image and mask of DUTS objects that are connected and not cut by the border."""
    paths = sorted(directory.glob("*-Mask/*.png"))[half_index::2]
    for index in np.random.default_rng(0).permutation(len(paths)):
        mask = cv2.imread(str(paths[index]), cv2.IMREAD_GRAYSCALE)
        box = expand_box(compute_bounding_box(mask), 4)
        is_inside = min(box) >= 0 and box.y1 <= mask.shape[0] and box.x1 <= mask.shape[1]
        if is_inside and cv2.connectedComponents((mask > 127).view(np.uint8))[0] == 2:
            image = read_photo(next(directory.glob(f"*-Image/{paths[index].stem}.jpg")))
            yield image.create_preview(mask.shape)[box.slices], mask[box.slices]


def create_cases(
    object_directory: Path, background_paths: list[Path], half_index: int
) -> Iterator[RemovalCase]:
    """Yield one case for each background. The two halves share no object."""
    objects = iterate_objects(object_directory, half_index)
    for index, (path, (image, mask)) in enumerate(zip(background_paths, objects, strict=False)):
        rng = np.random.default_rng([half_index, index])
        source = read_photo(path)
        background = source.create_preview(source.shape)
        area = np.exp(rng.uniform(*np.log(AREA_FRACTION_RANGE))) * np.prod(source.shape)
        scale = min(
            np.sqrt(area / np.count_nonzero(mask)),
            MAX_EXTENT_FRACTION * np.divide(source.shape, mask.shape).min(),
        )
        interpolation = cv2.INTER_AREA if scale < 1 else cv2.INTER_CUBIC
        image, mask = (
            cv2.resize(x, None, None, scale, scale, interpolation) for x in (image, mask)
        )
        top, left = rng.integers(np.subtract(source.shape, mask.shape)).tolist()
        slices = Box(left, top, left + mask.shape[1], top + mask.shape[0]).slices
        alpha = cv2.GaussianBlur(mask / np.float32(255), (0, 0), EDGE_BLUR_SIGMA_PX)
        photo, tight_mask = background.copy(), np.zeros(source.shape, bool)
        photo[slices] = cv2.blendLinear(image, background[slices], alpha, 1 - alpha)
        tight_mask[slices] = alpha > 0.5
        yield RemovalCase(f"{index:02}-{path.stem[-12:]}", background, photo, tight_mask)
