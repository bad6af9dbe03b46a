"""Times the native kernels against their PyTorch references, and warp against OpenCV."""

from collections.abc import Callable
from functools import partial

import cv2
import numpy as np
import torch

from common.inputs import create_photo
from common.references import reference_kernels
from common.timing import compare_times
from recsal import _kernels
from recsal.image.roi import to_nchw

NODE_SPACING_PX = 24
GRID_TRANSFORM = (
    0.5 / NODE_SPACING_PX - 0.5,
    0.5 / NODE_SPACING_PX - 0.5,
    1 / NODE_SPACING_PX,
    1 / NODE_SPACING_PX,
)


def compare_with_reference(
    shape: tuple[int, int],
    threads: int,
    to_device: Callable = np.asarray,
    synchronize: Callable = tuple,
) -> None:
    """`to_device` copies an array to the timed device, and `synchronize` waits for it."""
    (height, width), rng = shape, np.random.default_rng(0)
    image, grid_shape = (
        to_nchw(create_photo(width, height)) / 255,
        (height // NODE_SPACING_PX, width // NODE_SPACING_PX),
    )
    arrays = {
        "image": image,
        "lab": _kernels.to_lab(image),
        "flow": rng.normal(0, 3, (1, 2, *grid_shape)),
        "bands": rng.normal(0, 0.1, (1, 4, 3, *shape)),
        "weights": rng.random((1, 4, *grid_shape)),
        "color_grid": np.eye(2, 3) + rng.normal(0, 0.05, (1, 17, 17, 2, 3)),
    }
    device_arrays = {name: to_device(x.astype(np.float32)) for name, x in arrays.items()}
    tensors = {name: torch.from_dlpack(x) for name, x in device_arrays.items()}
    # The array arguments, ending with the parameter; the other arguments; and how many leading
    # arrays the backward kernel omits.
    cases = {
        "warp": (["image", "flow"], [GRID_TRANSFORM, shape], 0),
        "recombine": (["image", "bands", "weights"], [GRID_TRANSFORM], 1),
        "recolor": (["lab", "color_grid"], [], 0),
    }

    def run_native(name, keys, other_arguments, omitted_count):
        getattr(_kernels, name)(*map(device_arrays.get, keys), *other_arguments, threads)
        backward = getattr(_kernels, f"{name}_backward")
        backward(
            *map(device_arrays.get, keys[omitted_count:]),
            *other_arguments[:1],
            device_arrays["image"],
            threads,
        )
        synchronize()

    def run_reference(name, keys, other_arguments, _):
        *fixed, parameter = map(tensors.get, keys)
        with parameter.device:
            result = getattr(reference_kernels, name)(
                *fixed, parameter.detach().requires_grad_(), *other_arguments
            )
        result.backward(tensors["image"])
        synchronize()

    for name, case in cases.items():
        jobs = {f"{name} forward and backward, {width}x{height}": partial(run_native, name, *case)}
        compare_times(jobs, "PyTorch", partial(run_reference, name, *case), 9)


def compare_with_remap(shape: tuple[int, int], threads: int) -> None:
    height, width = shape
    pixels = create_photo(width, height) / np.float32(255)
    flow = (
        np.random.default_rng(0)
        .normal(0, 3, (height // NODE_SPACING_PX, width // NODE_SPACING_PX, 2))
        .astype(np.float32)
    )

    def remap():
        coordinates = cv2.resize(flow, (width, height))
        coordinates[..., 0] += np.arange(width, dtype=np.float32)
        coordinates[..., 1] += np.arange(height, dtype=np.float32)[:, None]
        return cv2.remap(
            pixels, coordinates, None, cv2.INTER_CUBIC, borderMode=cv2.BORDER_REPLICATE
        )

    warp = partial(_kernels.warp, to_nchw(pixels), to_nchw(flow), GRID_TRANSFORM, shape, threads)
    compare_times({f"warp, {width}x{height}": warp}, "its maps and `cv2.remap`", remap, 5)
