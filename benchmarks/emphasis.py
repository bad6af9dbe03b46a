"""Measures the saliency increase from `draw_attention` on the published cases' masks."""

from pathlib import Path

import numpy as np

import recsal
from common import reporting, scoring
from recsal.array_types import BoolMask, RgbImage

OPERATORS = ("auto", "laplacian", "recolor", "conv")


def find_clipped_pixels(photo: RgbImage) -> BoolMask:
    """Return the pixels that are saturated to black or white in every channel."""
    return (photo.min(2) >= 254) | (photo.max(2) <= 1)


def main() -> None:
    parser = scoring.create_parser(__doc__)
    parser.add_argument("cases", type=Path, help="as for edits.py; `recolor` and `auto` are used")
    options = parser.parse_args()
    evaluation_models = scoring.EvaluationModels(options.judge)
    increases, clipped_percents, rows = [], [], []
    for suite in ("recolor", "auto"):
        for _, photo, mask in scoring.read_cases(options.cases / suite):
            results = [
                recsal.draw_attention(photo, mask, operator=name).image for name in OPERATORS
            ]
            before = evaluation_models.compute_saliency_fractions(photo, mask)
            increases.append(
                [
                    100 * (evaluation_models.compute_saliency_fractions(result, mask) / before - 1)
                    for result in results
                ]
            )
            clipped_percents.append(
                [
                    100 * (find_clipped_pixels(result) & ~find_clipped_pixels(photo))[mask].mean()
                    for result in results
                ]
            )
            rows.append(reporting.create_sheet_row([photo, *results[:2]], mask))
    reporting.print_header(
        "Operator",
        *evaluation_models.format_headings("Rise %"),
        *evaluation_models.format_headings("Median"),
        "Newly clipped, %",
    )
    for name, mean, median, clipped_percent in zip(
        OPERATORS,
        np.mean(increases, 0),
        np.median(increases, 0),
        np.mean(clipped_percents, 0),
        strict=True,
    ):
        reporting.print_row(name, *mean, *median, clipped_percent)
    reporting.write_sheets(rows, options.sheets, "emphasis")


if __name__ == "__main__":
    main()
