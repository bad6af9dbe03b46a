"""Object removal against PyPatchMatch: distance to the true background, and time."""

import argparse
from collections import defaultdict
from functools import partial
from pathlib import Path

import cv2
import numpy as np
from patchmatch import patch_match
from scipy.stats import spearmanr

import recsal
from common import reporting, scoring
from common.ablations import disable_refinement, disable_saliency_prior
from common.feature_distance import FeatureDistance
from common.pasted_objects import RemovalCase, create_cases
from common.timing import measure_median_times
from recsal.array_types import BoolMask, RgbImage
from recsal.image.geometry import compute_bounding_box, expand_box, get_image_box, intersect_boxes
from recsal.image.morphology import dilate
from recsal.photo.listing import list_photos

HALVES = ("tuning", "report")
BASELINE_NAME = "PyPatchMatch, mask grown 4 px"
BASELINE_MARGIN_PX = 4
MIN_LARGE_AREA_PX = 7_900_000


def run_baseline(photo: RgbImage, mask: BoolMask) -> RgbImage:
    """Run PyPatchMatch. A large photo would take minutes, so it gets a crop around the mask."""
    box = get_image_box(mask.shape)
    if mask.size >= MIN_LARGE_AREA_PX:
        mask_box = compute_bounding_box(mask.view(np.uint8))
        box = intersect_boxes(expand_box(mask_box, min(mask_box.shape) // 2), box)
    result = photo.copy()
    result[box.slices] = patch_match.inpaint(
        photo[box.slices].copy(), mask[box.slices].copy(), patch_size=3
    )
    return result


def remove_object(case: RemovalCase) -> tuple[dict[str, RgbImage], recsal.Region]:
    """Return each method's result, and the default call's region."""
    photo, mask = case.photo, case.tight_mask
    edit, dilated_mask = recsal.reduce_distraction(photo, mask), dilate(mask, BASELINE_MARGIN_PX)
    results = {
        BASELINE_NAME: run_baseline(photo, dilated_mask),
        "recsal": edit.image,
        "recsal, loose mask": recsal.reduce_distraction(photo, case.loose_mask).image,
        "recsal, margin=0": recsal.reduce_distraction(photo, mask, margin=0).image,
        "Telea, mask grown 4 px": cv2.inpaint(
            photo, dilated_mask.view(np.uint8), 5, cv2.INPAINT_TELEA
        ),
    }
    with disable_refinement():
        results["recsal, no refinement"] = recsal.reduce_distraction(photo, mask).image
    with disable_saliency_prior():
        results["recsal, no saliency prior"] = recsal.reduce_distraction(photo, mask).image
    return results, edit.regions[0]


def measure_quality(arguments: argparse.Namespace) -> None:
    half_index, compute_distance = HALVES.index(arguments.half), FeatureDistance()
    paths = list_photos(arguments.backgrounds)[half_index::2][: arguments.count]
    distances, textures = defaultdict(list), defaultdict(list)
    regions, is_large, sheet_rows = [], [], []
    for case in create_cases(arguments.objects, paths + arguments.large, half_index):
        results, region = remove_object(case)
        regions.append(region)
        is_large.append(case.tight_mask.size >= MIN_LARGE_AREA_PX)
        for label, result in results.items():
            distances[label].append(compute_distance(result, case.background, case.tight_mask))
            textures[label].append(scoring.compute_texture_ratio(result, case.tight_mask))
        images = [case.photo, results["recsal"], results[BASELINE_NAME]]
        sheet_rows.append(reporting.create_sheet_row(images, case.tight_mask))
    reporting.write_sheets(sheet_rows, arguments.sheets, f"pasted-{arguments.half}")

    reporting.print_header("Cases", "Method", "Distance", "Over PyPatchMatch", "Texture")
    for name, indices in (("all", np.arange(len(regions))), ("large", np.flatnonzero(is_large))):
        for label in distances if len(indices) else ():
            distance, baseline = (
                np.take(distances[x], indices).mean() for x in (label, BASELINE_NAME)
            )
            texture = np.median(np.take(textures[label], indices))
            cells = f"{distance:.3f}", f"{distance / baseline:.3f}", f"{texture:.2f}"
            reporting.print_row(f"{name} ({len(indices)})", label, *cells)
    correlation = spearmanr([region.confidence for region in regions], distances["recsal"])[0]
    print(f"Rank correlation of confidence with distance: {correlation:.2f}")
    print(f"Erased: {sum(region.operator == 'warp' for region in regions)} of {len(regions)}")


def measure_speed(arguments: argparse.Namespace) -> None:
    def run_default_call(photo: RgbImage, mask: BoolMask) -> RgbImage:
        return recsal.reduce_distraction(photo, mask).image

    reporting.print_header("Case", "recsal, ms", "PyPatchMatch, ms", "Speedup")
    rows = []
    for case_directory, photo, mask in scoring.read_cases(arguments.cases):
        jobs = {run.__name__: partial(run, photo, mask) for run in (run_default_call, run_baseline)}
        rows.append(list(measure_median_times(jobs, 3).values()))
        reporting.print_row(case_directory.name, *rows[-1], rows[-1][1] / rows[-1][0])
    mean_ms, baseline_mean_ms = np.mean(rows, 0)
    reporting.print_row("mean", mean_ms, baseline_mean_ms, baseline_mean_ms / mean_ms)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    commands = parser.add_subparsers(required=True)
    quality = commands.add_parser("quality", help="remove objects that were pasted on photos")
    quality.set_defaults(run=measure_quality)
    quality.add_argument("objects", type=Path, help="DUTS-TE, with *-Image/ and *-Mask/")
    quality.add_argument("backgrounds", type=Path, help="photos; the halves take alternate ones")
    quality.add_argument("--large", type=Path, nargs="*", default=[], help="8 MP or more")
    quality.add_argument("--half", choices=HALVES, default="report")
    quality.add_argument("--count", type=int, default=48)
    quality.add_argument("--sheets", type=Path, default=Path("runs/sheets"))
    speed = commands.add_parser("speed", help="time the default call")
    speed.set_defaults(run=measure_speed)
    speed.add_argument("cases", type=Path, help="<case>/photo.jpg and mask.png")
    arguments = parser.parse_args()
    arguments.run(arguments)


if __name__ == "__main__":
    main()
