"""Measures how much the GAN operator lowers and raises the mouth's saliency in generated faces."""

import time
from collections import defaultdict
from pathlib import Path
from unittest.mock import patch

import cv2
import numpy as np

import recsal
from common import reporting, scoring
from recsal.array_types import BoolMask, FloatArray, RgbImage
from recsal.image.color import quantize
from recsal.image.roi import to_hwc
from recsal.networks.style_generator import StyleGenerator
from recsal.operators import Gan

EDIT_FUNCTIONS = {"lower": recsal.reduce_distraction, "raise": recsal.draw_attention}
TRUNCATION = 0.7


def synthesize_rgb(generator: StyleGenerator, styles: FloatArray) -> RgbImage:
    return quantize(to_hwc(generator.synthesize_image(styles)[None]), np.dtype(np.uint8))


def create_mouth_mask(shape: tuple[int, int]) -> BoolMask:
    """Return an ellipse at the mouth's position in FFHQ's alignment."""
    center, axes = (np.multiply(x, shape[::-1]).astype(int) for x in ((0.5, 0.74), (0.17, 0.1)))
    return cv2.ellipse(np.zeros(shape, np.uint8), center, axes, 0, 0, 360, 1, -1) > 0


def main() -> None:
    parser = scoring.create_parser(__doc__)
    parser.add_argument("generator", type=Path, help="a directory from `recsal-export generator`")
    parser.add_argument("--space", default="style", choices=("w", "w+", "style"))
    parser.add_argument("--latents", type=int, default=10)
    options = parser.parse_args()
    evaluation_models, generator = (
        scoring.EvaluationModels(options.judge),
        StyleGenerator(options.generator, None),
    )
    axes, mask = generator.spaces.principal_axes, create_mouth_mask(generator.shape)
    measurements, rows = defaultdict(list), []
    for seed in range(options.latents):
        noise = np.random.default_rng(seed).standard_normal(len(axes), np.float32)
        latent = generator.spaces.mean_latent + TRUNCATION * axes @ noise
        images = [photo := synthesize_rgb(generator, generator.compute_styles(latent))]
        for direction, edit_function in EDIT_FUNCTIONS.items():
            start_time = time.perf_counter()
            edit = edit_function(
                photo, mask, operator=Gan(options.generator, latent, options.space)
            )
            with patch.object(
                StyleGenerator,
                "synthesize_image",
                autospec=True,
                side_effect=StyleGenerator.synthesize_image,
            ) as synthesis_spy:
                images.append(edit.image)
            seconds = time.perf_counter() - start_time
            # The last synthesis of the rendering is the generator's output before masking.
            unmasked = (
                synthesize_rgb(generator, synthesis_spy.call_args.args[1])
                if synthesis_spy.called
                else photo
            )
            outside = [cv2.absdiff(image, photo)[~mask].mean() for image in (edit.image, unmasked)]
            change = evaluation_models.compute_change_percent(photo, edit.image, mask)
            measurements[direction].append([*change, *outside, seconds])
        rows.append(reporting.create_sheet_row(images, mask))
    outside = "Change outside, of 255", "The same before masking"
    reporting.print_header(
        "Direction", *evaluation_models.format_headings("Change %"), *outside, "Seconds"
    )
    for direction, values in measurements.items():
        reporting.print_row(direction, *np.mean(values, 0))
    reporting.write_sheets(rows, options.sheets, f"gan-{options.space}")


if __name__ == "__main__":
    main()
