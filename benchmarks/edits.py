"""Saliency drop and texture of recsal's edits, beside the published results and simple fills."""

import argparse
from collections import defaultdict
from pathlib import Path

import cv2
import numpy as np

import recsal
from common import reporting, scoring
from common.ablations import disable_refinement, disable_saliency_prior
from recsal.array_types import BoolMask, RgbImage
from recsal.image.resize import resize
from recsal.photo import read_photo

# Each suite's directory of cases, and its operator.
SUITES = {
    "removal": ("removal", "auto"),
    "auto": ("auto", "auto"),
    "warp": ("warp", "warp"),
    "rough-warp": ("rough-warp", "warp"),
    "recolor": ("recolor", "recolor"),
    "conv": ("conv", "conv"),
    "rough-conv": ("rough-conv", "conv"),
    "laplacian": ("recolor", "laplacian"),
}
TELEA_RADIUS_PX = 5
REPLAY_SCALE = 4


def create_variants(
    photo: RgbImage, mask: BoolMask, operator: str, edit: recsal.Edit
) -> dict[str, RgbImage]:
    """Return the ablations of `edit`, its replay at a larger size, and the simple fills."""
    variants = {}
    with disable_refinement():
        variants["no refinement"] = recsal.reduce_distraction(photo, mask, operator=operator).image
    if operator in ("auto", "warp"):
        with disable_saliency_prior():
            variants["no saliency prior"] = recsal.reduce_distraction(
                photo, mask, operator=operator
            ).image
    else:
        variants["default call"] = recsal.reduce_distraction(photo, mask).image
    upscaled = cv2.resize(
        photo, None, fx=REPLAY_SCALE, fy=REPLAY_SCALE, interpolation=cv2.INTER_CUBIC
    )
    # Only the difference is downscaled, so that resampling blur does not count as a drop.
    difference = resize(edit.recipe.apply(upscaled).image.astype(np.float32) - upscaled, mask.shape)
    return variants | {
        f"replayed at {REPLAY_SCALE}x": np.rint(photo + difference).clip(0, 255).astype(np.uint8),
        "Telea": cv2.inpaint(photo, mask.view(np.uint8), TELEA_RADIUS_PX, cv2.INPAINT_TELEA),
        "gray": np.where(
            mask[..., None], cv2.cvtColor(photo, cv2.COLOR_RGB2GRAY)[..., None], photo
        ),
    }


def run_suite(name: str, arguments: argparse.Namespace, models: scoring.EvaluationModels) -> None:
    directory_name, operator = SUITES[name]
    drops, textures, sheet_rows = defaultdict(list), defaultdict(list), []
    for case_directory, photo, mask in scoring.read_cases(arguments.cases / directory_name):
        edit = recsal.reduce_distraction(photo, mask, operator=operator)
        if not np.array_equal(edit.image[~edit.mask], photo[~edit.mask]):
            raise SystemExit(f"{case_directory}: a pixel outside edit.mask changed")
        published = resize(read_photo(case_directory / "published.jpg").pixels, mask.shape)
        results = {"recsal": edit.image, "published": published}
        if not arguments.no_variants:
            results |= create_variants(photo, mask, operator, edit)
        before = models.compute_saliency_fractions(photo, mask)
        for label, result in results.items():
            drops[label].append(
                100 * (1 - models.compute_saliency_fractions(result, mask) / before)
            )
            textures[label].append(scoring.compute_texture_ratio(result, mask))
        sheet_rows.append(reporting.create_sheet_row([photo, edit.image, published], mask))
    for label, values in drops.items():
        reporting.print_row(name, label, *np.mean(values, 0), f"{np.median(textures[label]):.2f}")
    reporting.write_sheets(sheet_rows, arguments.sheets, name)


def main() -> None:
    parser = scoring.create_parser(__doc__)
    parser.add_argument("cases", type=Path, help="<suite>/<case>/{photo,published}.jpg, mask.png")
    parser.add_argument("--suites", nargs="+", choices=SUITES, default=list(SUITES))
    parser.add_argument(
        "--no-variants", action="store_true", help="skip ablations and simple fills"
    )
    arguments = parser.parse_args()
    models = scoring.EvaluationModels(arguments.judge)
    reporting.print_header("Suite", "Result", *models.format_headings("Drop %"), "Texture")
    for name in arguments.suites:
        run_suite(name, arguments, models)


if __name__ == "__main__":
    main()
