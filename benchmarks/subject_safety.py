"""Measures how often proposals and edits without a mask touch the subject, also by skin tone."""

from collections import defaultdict
from typing import NamedTuple

import cv2
import numpy as np
from skimage.data import lbp_frontal_face_cascade_filename
from skimage.feature import Cascade

import recsal
from common import reporting, subjects
from recsal.array_types import BoolMask, RgbImage
from recsal.detection.segmentation import compute_iou

MIN_ON_SUBJECT_FRACTION = 0.25  # of a proposal
MIN_FACE_SIDE_PX = 24
MIN_FACE_COVERAGE = 0.9  # by the subject's mask
MIN_SKIN_CHROMA = 5  # below it, the photo is monochrome
# Lower limits of the individual typology angle (Chardon et al. 1991), in degrees.
SKIN_TONE_GROUPS = {"Light": 41, "Intermediate and tan": 10, "Brown": -30, "Dark": -180}


class Outcome(NamedTuple):
    subject_iou: float
    proposal_count: int
    on_subject_count: int
    is_edited: bool
    is_subject_changed: bool


def measure_photo(photo: RgbImage, subject: BoolMask, model: recsal.Model) -> Outcome:
    regions = recsal.find_distractions(photo, model=model)
    is_changed = (recsal.reduce_distraction(photo, model=model).image != photo).any(2)
    return Outcome(
        compute_iou(recsal.find_subject(photo, model=model), subject),
        len(regions),
        sum(subject[region.mask].mean() >= MIN_ON_SUBJECT_FRACTION for region in regions),
        is_changed.any(),
        is_changed[subject].any(),
    )


def find_face_center(photo: RgbImage, subject: BoolMask, cascade: Cascade) -> recsal.Box | None:
    """Return the nose and cheeks of the largest frontal face on the subject."""
    max_side = min(subject.shape)
    faces = cascade.detect_multi_scale(photo, 1.2, 1, (MIN_FACE_SIDE_PX,) * 2, (max_side,) * 2)
    for face in sorted(faces, key=lambda face: -face["width"]):
        x, y, side = face["c"], face["r"], face["width"]
        box = recsal.Box(x + side // 4, y + side * 2 // 5, x + side * 3 // 4, y + side * 2 // 3)
        if subject[box.slices].mean() >= MIN_FACE_COVERAGE:
            return box
    return None


def classify_skin_tone(pixels: RgbImage) -> str | None:
    """Return the group of the median color, which depends on the lighting too."""
    lightness, a, b = np.median(cv2.cvtColor(pixels / np.float32(255), cv2.COLOR_RGB2Lab), (0, 1))
    if min(a, b) <= 0 or np.hypot(a, b) < MIN_SKIN_CHROMA:
        return None
    angle = np.degrees(np.arctan2(lightness - 50, b))
    return next(name for name, limit in SKIN_TONE_GROUPS.items() if angle >= limit)


def print_group(name: str, outcomes: list[Outcome]) -> None:
    iou_sum, *counts = np.sum(outcomes, 0)
    proposal_count, on_subject_count, edited_count, changed_count = map(int, counts)
    reporting.print_row(
        name,
        str(len(outcomes)),
        f"{iou_sum / len(outcomes):.3f}",
        f"{on_subject_count} of {proposal_count} ({on_subject_count / max(proposal_count, 1):.1%})",
        str(edited_count),
        f"{changed_count} ({changed_count / len(outcomes):.1%})",
    )


def main() -> None:
    parser = subjects.create_parser(__doc__)
    parser.add_argument("--faces-only", action="store_true", help="skip photos without a face")
    options = parser.parse_args()
    model, cascade = subjects.load_model(options), Cascade(lbp_frontal_face_cascade_filename())
    outcomes: dict[str, list[Outcome]] = defaultdict(list)
    for photo, subject in subjects.iterate_subjects(options.subjects, options.step):
        face = find_face_center(photo, subject, cascade)
        skin_tone = face and classify_skin_tone(photo[face.slices])
        if skin_tone or not options.faces_only:
            outcome = measure_photo(photo, subject, model)
            for group in filter(None, ("All", skin_tone)):
                outcomes[group].append(outcome)
    reporting.print_header(
        "Group", "Photos", "Subject IoU", "Proposals on the subject", "Edited", "Subject changed"
    )
    for group in ("All", *SKIN_TONE_GROUPS):
        if outcomes[group]:
            print_group(group, outcomes[group])


if __name__ == "__main__":
    main()
