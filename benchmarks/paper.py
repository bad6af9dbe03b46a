"""Compares recsal with Deep Saliency Prior as published, in plain PyTorch: its full schedules from
the identity, and its baseline of unconstrained pixels under total variation.

Iterations, beta and gamma are the supplement's. It gives no units for its learning rates, so these
are for images in [0, 1] and losses that are means.
"""

import time
from collections.abc import Callable
from functools import partial
from itertools import islice, pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

import recsal
from common import reporting, scoring
from common.references import reference_kernels
from recsal.array_types import BoolMask, RgbImage
from recsal.image.resize import resize
from recsal.networks.model_registry import BUNDLED_MODELS_DIRECTORY
from recsal_export.modeling.network import RecSal, to_density
from recsal_export.modeling.weights import load_network

# The parameters, and a function that returns the edited image and the penalty.
Editor = tuple[list[Tensor], Callable[[], tuple[Tensor, Tensor]]]


def compute_total_variation(x: Tensor, axes: tuple[int, int] = (2, 3)) -> Tensor:
    return sum(x.diff(dim=axis).abs().mean() for axis in axes)


def create_pixel_editor(photo: Tensor, mask: Tensor, gamma: float) -> Editor:
    pixels = photo.clone().requires_grad_()

    def render_edit():
        image = photo.lerp(pixels.clamp(0, 1), mask)
        return image, gamma * compute_total_variation(image) / mask.mean()

    return [pixels], render_edit


def create_recolor_editor(photo: Tensor, mask: Tensor) -> Editor:
    lab, grid = (
        reference_kernels.to_lab(photo),
        torch.eye(2, 3).repeat(1, 16, 16, 1, 1).requires_grad_(),
    )
    return [grid], lambda: (
        photo.lerp(reference_kernels.recolor(lab, grid), mask),
        0.01 * compute_total_variation(grid, (1, 2)),
    )


def create_warp_editor(photo: Tensor, mask: Tensor) -> Editor:
    shape, latest = photo.shape[2:], [photo]
    grid = torch.zeros(1, 2, shape[0] // 16 + 1, shape[1] // 16 + 1, requires_grad=True)

    def render_edit():
        # Each step warps the previous step's result.
        warped = reference_kernels.warp(latest[0], grid, (0, 0, 1 / 16, 1 / 16), shape).clamp(0, 1)
        image = photo.lerp(warped, mask)
        latest[0] = image.detach()
        return image, 0.1 * compute_total_variation(grid)

    return [grid], render_edit


def create_conv_editor(photo: Tensor, mask: Tensor) -> Editor:
    pairs = pairwise((3, 16, 16, 16, 16, 3))
    layers = [part for pair in pairs for part in (nn.Conv2d(*pair, 3, padding=1), nn.ReLU())]
    network = nn.Sequential(*layers[:-1])
    minimize_loss(list(network.parameters()), lambda: F.mse_loss(network(photo), photo), 3e-3, 300)

    def render_edit():
        image = network(photo)
        return image.clamp(0, 1), 100 * ((1 - mask) * (image - photo)).square().mean()

    return list(network.parameters()), render_edit


class Method(NamedTuple):
    suite: str  # the directory of cases, which is also recsal's operator for them
    create_editor: Callable[[Tensor, Tensor], Editor]
    learning_rate: float
    step_count: int


METHODS = {
    "recolor": Method("recolor", create_recolor_editor, 0.01, 800),
    "warp": Method("warp", create_warp_editor, 0.01, 500),
    "conv": Method("conv", create_conv_editor, 3e-4, 1000),
    "free pixels, gamma 0.1": Method("warp", partial(create_pixel_editor, gamma=0.1), 0.01, 300),
    "free pixels, gamma 10": Method("warp", partial(create_pixel_editor, gamma=10), 0.01, 300),
}


def minimize_loss(
    parameters: list[Tensor],
    compute_loss: Callable[[], Tensor],
    learning_rate: float,
    step_count: int,
) -> None:
    optimizer = torch.optim.Adam(parameters, learning_rate)
    for _ in range(step_count):
        optimizer.zero_grad()
        compute_loss().backward()
        optimizer.step()


def run_method(method: Method, network: RecSal, photo: RgbImage, mask: BoolMask) -> RgbImage:
    """`photo` has the network's input shape."""
    torch.manual_seed(0)
    mask_tensor = torch.from_numpy(mask).float()[None, None]
    parameters, edit = method.create_editor(
        torch.from_numpy(photo).permute(2, 0, 1)[None] / 255, mask_tensor
    )

    def compute_loss() -> Tensor:
        image, penalty = edit()
        saliency = F.interpolate(to_density(network(image).maps[:, :1]), mask.shape)
        return (
            mask_tensor * saliency / saliency.detach().max()
        ).square().sum() / mask_tensor.sum() + penalty

    minimize_loss(parameters, compute_loss, method.learning_rate, method.step_count)
    return (edit()[0][0].permute(1, 2, 0) * 255).round().byte().contiguous().numpy()


def main() -> None:
    parser = scoring.create_parser(__doc__)
    parser.add_argument("cases", type=Path, help="as for edits.py")
    parser.add_argument("--first", type=int, help="how many cases per suite; all by default")
    options = parser.parse_args()
    evaluation_models, card = scoring.EvaluationModels(options.judge), recsal.load_model().card
    network = load_network(BUNDLED_MODELS_DIRECTORY / "fast")[0].requires_grad_(False)
    reporting.print_header(
        "Method",
        "Implementation",
        *evaluation_models.format_headings("Drop %"),
        "Texture %",
        "Seconds",
    )
    rows = []
    for name, method in METHODS.items():
        measurements = []
        for _, original, original_mask in islice(
            scoring.read_cases(options.cases / method.suite), options.first
        ):
            shape = card.get_input_shape(original_mask.shape)
            photo, mask = resize(original, shape), resize(original_mask * np.uint8(255), shape) > 0
            start_time = time.perf_counter()
            paper_result = run_method(method, network, photo, mask)
            paper_end_time = time.perf_counter()
            recsal_result = recsal.reduce_distraction(photo, mask, operator=method.suite).image
            results = (
                (paper_result, paper_end_time - start_time),
                (recsal_result, time.perf_counter() - paper_end_time),
            )
            before = evaluation_models.compute_saliency_fractions(photo, mask)
            measurements.append(
                [
                    [
                        *100 * (1 - evaluation_models.compute_saliency_fractions(x, mask) / before),
                        100 * scoring.compute_texture_ratio(x, mask),
                        seconds,
                    ]
                    for x, seconds in results
                ]
            )
            rows.append(reporting.create_sheet_row([photo, recsal_result, paper_result], mask))
        for implementation, values in zip(
            ("paper", "recsal"), np.mean(measurements, 0), strict=True
        ):
            reporting.print_row(name, implementation, *values)
    reporting.write_sheets(rows, options.sheets, "paper")


if __name__ == "__main__":
    main()
