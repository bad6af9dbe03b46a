"""Scores a training run on SALICON's val photos, as in table 2 of RecSal's paper."""

import argparse
from pathlib import Path

import numpy as np

from common.paper_metrics import METRIC_NAMES, compute_paper_scores
from recsal_export.evaluation import format_score_table

PUBLISHED_SCORES = (0.206, 0.907, 0.803, 2.03)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run_directory", type=Path, help="a directory with weights")
    parser.add_argument("salicon_directory", type=Path, help="contains images/ and fixations/")
    parser.add_argument("--device", default="cpu", help="a PyTorch device")
    options = parser.parse_args()
    scores = compute_paper_scores(options.run_directory, options.salicon_directory, options.device)
    rows = {
        "Published": PUBLISHED_SCORES,
        f"{options.run_directory.name}, {len(scores)} photos": scores.mean(0),
        "Standard error": scores.std(0, ddof=1) / np.sqrt(len(scores)),
    }
    print(
        format_score_table(
            {label: dict(zip(METRIC_NAMES, row, strict=True)) for label, row in rows.items()}
        )
    )


if __name__ == "__main__":
    main()
