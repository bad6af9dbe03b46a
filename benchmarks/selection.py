"""Measures the accuracy, the stability and the speed of `select`."""

import argparse
from functools import partial

import numpy as np

import recsal
from common import inputs, reporting, subjects, timing
from common.baselines import Unisal
from recsal.array_types import BoolMask, RgbImage
from recsal.detection.segmentation import compute_iou
from recsal.image.geometry import compute_bounding_box
from recsal.image.morphology import find_innermost_point

MIN_STABLE_IOU = 0.95
CLICK_OFFSETS = ((1, 0), (0, 1), (-1, 0), (0, -1))
TIMING_ROUND_COUNT = 15


def select_or_empty(photo: RgbImage, where: tuple[float, ...], model: recsal.Model) -> BoolMask:
    try:
        return recsal.select(photo, where, model=model)
    except recsal.MaskError:
        return np.zeros(photo.shape[:2], bool)


def print_accuracy(options: argparse.Namespace, model: recsal.Model) -> None:
    """Score the innermost point and the tight box of each mask.

    A mask may hold several objects, of which a click selects one, so the click is also scored
    against the connected component that it lies in.
    """
    rows = []
    for index, (photo, mask) in enumerate(
        subjects.iterate_subjects(options.subjects, options.step)
    ):
        component = subjects.select_largest_component(mask)
        click = find_innermost_point(component.view(np.uint8))
        moved_click = tuple(np.add(click, CLICK_OFFSETS[index % len(CLICK_OFFSETS)]))
        box = compute_bounding_box(mask.view(np.uint8))
        clicked, moved, boxed = (
            select_or_empty(photo, x, model) for x in (click, moved_click, box)
        )
        rows.append(
            (
                compute_iou(clicked, mask),
                compute_iou(clicked, component),
                compute_iou(boxed, mask),
                compute_iou(clicked, moved) >= MIN_STABLE_IOU,
            )
        )
    *ious, stable_fraction = np.mean(rows, 0)
    reporting.print_header(
        "Photos", "Click IoU", "Against the clicked component", "Box IoU", "Stable clicks, %"
    )
    reporting.print_row(str(len(rows)), *(f"{iou:.3f}" for iou in ious), 100 * stable_fraction)


def print_times(options: argparse.Namespace, model: recsal.Model) -> None:
    photo = inputs.create_photo(*inputs.PHOTO_SIZES["12 MP"])
    locations = {
        "click on the spoon": recsal.Point(2400, 2050),
        "click on the cup": recsal.Point(1900, 1100),
        "box around the cup": recsal.Box(1100, 100, 2800, 2350),
    }
    jobs = {
        f"`select`, 12 MP, {name}": partial(recsal.select, photo, where, model=model)
        for name, where in locations.items()
    }
    for function in (recsal.find_subject, recsal.find_distractions):
        jobs[f"`{function.__name__}`, 12 MP"] = partial(function, photo, model=model)
    unisal = Unisal(options.threads)
    small_photo = inputs.create_photo(*inputs.PHOTO_SIZES["0.3 MP"])
    timing.print_timing_header()
    baseline = partial(unisal.predict_with_recsal_resize, small_photo)
    timing.compare_times(jobs, "UNISAL, 0.3 MP", baseline, TIMING_ROUND_COUNT)


def main() -> None:
    parser = subjects.create_parser(__doc__)
    parser.add_argument("--only", choices=("accuracy", "speed"))
    options = parser.parse_args()
    model = subjects.load_model(options)
    if options.only != "speed":
        print_accuracy(options, model)
    if options.only != "accuracy":
        print_times(options, model)


if __name__ == "__main__":
    main()
