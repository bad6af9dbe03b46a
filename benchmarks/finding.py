"""Measures the recall of `find_distractions`, and the saliency drop of an edit without a mask."""

from pathlib import Path

import cv2
import numpy as np

import recsal
from common import reporting, scoring
from recsal.array_types import BoolMask, RgbImage
from recsal.image.geometry import limit_shape
from recsal.image.resize import resize

TILE_SIDE_PX, COLUMN_COUNT = 300, 4
MAX_DUPLICATE_DIFFERENCE = 8  # mean absolute difference, of 255
MIN_HIT_IOU = 0.4
REMOVAL_SUITE_NAME = "removal"  # its masks mark any object, not distractions


def read_distinct_photos(cases: Path) -> list[tuple[RgbImage, list[BoolMask]]]:
    """Return each photo once, with all of its masks: suites share photos."""
    entries: list[tuple[RgbImage, list[BoolMask]]] = []
    for suite_directory in sorted(set(cases.iterdir()) - {cases / REMOVAL_SUITE_NAME}):
        for _, photo, mask in scoring.read_cases(suite_directory):
            duplicates = (
                x
                for x in entries
                if x[0].shape == photo.shape
                and cv2.absdiff(x[0], photo).mean() < MAX_DUPLICATE_DIFFERENCE
            )
            if duplicate := next(duplicates, None):
                duplicate[1].append(mask)
            else:
                entries.append((photo, [mask]))
    return entries


def compute_best_iou(proposal: BoolMask, mask: BoolMask) -> float:
    count, labels, statistics, _ = cv2.connectedComponentsWithStats(mask.view(np.uint8))
    intersection = np.bincount(labels[proposal], minlength=count)[1:]
    return float(
        (intersection / (statistics[1:, cv2.CC_STAT_AREA] + proposal.sum() - intersection)).max()
    )


def create_tile(edit: recsal.Edit, proposals: list[recsal.Region]) -> RgbImage:
    """Return a thumbnail of the edited photo, with proposals in cyan and edits in magenta."""
    outlined = edit.image
    for proposal in proposals:
        outlined = reporting.draw_outline(outlined, proposal.mask, (0, 255, 255), 5)
    outlined = reporting.draw_outline(outlined, edit.mask, (255, 0, 255), 5)
    thumbnail = resize(outlined, limit_shape(edit.mask.shape, TILE_SIDE_PX))
    return np.pad(
        thumbnail,
        [(0, TILE_SIDE_PX - thumbnail.shape[0]), (0, TILE_SIDE_PX - thumbnail.shape[1]), (0, 0)],
    )


def main() -> None:
    parser = scoring.create_parser(__doc__)
    parser.add_argument("cases", type=Path, help="as for edits.py")
    parser.add_argument("--segmenter", default="fast", help="fast, accurate, or a directory")
    options = parser.parse_args()
    model = recsal.load_model(segmenter=options.segmenter, backend="cpu")
    evaluation_models, hits, drops, tiles = scoring.EvaluationModels(options.judge), [], [], []
    for photo, masks in read_distinct_photos(options.cases):
        top_regions = recsal.find_distractions(photo, model=model)[:3]
        hits.append(
            any(
                compute_best_iou(region.mask, mask) >= MIN_HIT_IOU
                for region in top_regions
                for mask in masks
            )
        )
        edit = recsal.reduce_distraction(photo, model=model)
        drops.append(-evaluation_models.compute_change_percent(photo, edit.image, masks[0]))
        tiles.append(create_tile(edit, top_regions))
    reporting.print_header(
        "Photos",
        "Found in the top three",
        *evaluation_models.format_headings("Drop % without a mask"),
    )
    reporting.print_row(str(len(hits)), str(sum(hits)), *np.mean(drops, 0))
    tiles += [0 * tiles[0]] * (-len(tiles) % COLUMN_COUNT)
    rows = [np.hstack(tiles[n : n + COLUMN_COUNT]) for n in range(0, len(tiles), COLUMN_COUNT)]
    reporting.write_sheets(rows, options.sheets, "finding")


if __name__ == "__main__":
    main()
