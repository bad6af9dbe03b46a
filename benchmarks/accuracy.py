"""Scores each model and UNISAL on the val splits, then on portraits, panoramas and ranked maps."""

import argparse
from functools import partial
from pathlib import Path

import numpy as np

import recsal
from common.baselines import Unisal
from recsal.evaluation.metrics import cc, nss
from recsal.image.resize import resize
from recsal_export.data.samples import read_rgb_image
from recsal_export.data.supervision import compute_fixation_density, group_by_position
from recsal_export.datasets import read_dataset
from recsal_export.evaluation import evaluate_predictor, format_score_table


def format_orientation_scores(predict, directory: Path) -> str:
    scores = {"landscape": [], "portrait": []}
    for recording in read_dataset(directory, "val"):
        photo = read_rgb_image(recording.photo)
        height, width = photo.shape[:2]
        score = cc(predict(photo), compute_fixation_density(recording, (height, width)))
        scores["portrait" if height > width else "landscape"].append(score)
    return ", ".join(
        f"{name} {np.mean(values):.3f} ({len(values)} photos)" for name, values in scores.items()
    )


def score_panoramas(predict, directory: Path, photo_count: int) -> float:
    """Return the mean CC of each photo's part of a row of `photo_count` photos."""
    recordings, scores = read_dataset(directory, "val"), []
    for start in range(0, len(recordings) - photo_count + 1, photo_count):
        row = recordings[start : start + photo_count]
        parts = np.hsplit(
            np.asarray(predict(np.hstack([read_rgb_image(recording.photo) for recording in row]))),
            photo_count,
        )
        scores += [
            cc(part, compute_fixation_density(recording, part.shape))
            for part, recording in zip(parts, row, strict=True)
        ]
    return float(np.mean(scores))


def score_ranked_maps(predict, directory: Path) -> dict[str, dict[str, float]]:
    matrices = []
    for recording in read_dataset(directory, "val"):
        saliency = predict(recording.photo)
        clusters = group_by_position(recording.get_fixations(saliency.shape), 3)
        maps = [resize(plane, saliency.shape) for plane in saliency.ranked]
        matrices.append([[nss(plane, cluster) for cluster in clusters] for plane in maps])
    return {
        f"ranked[{rank}]": {f"NSS, cluster {index}": value for index, value in enumerate(row)}
        for rank, row in enumerate(np.mean(matrices, 0))
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("gaze", type=Path, help="contains osie/, mit1003/ and any other --sets")
    parser.add_argument("--models", nargs="+", default=["fast"])
    parser.add_argument("--sets", nargs="+", default=["osie", "mit1003", "eyecrowd", "salicon"])
    options = parser.parse_args()
    recsal_predictors = {
        name: partial(recsal.predict, model=recsal.load_model(name)) for name in options.models
    }
    predictors = recsal_predictors | {"UNISAL": Unisal()}
    rows = {
        f"{dataset_name}, {name}": evaluate_predictor(predict, options.gaze / dataset_name)
        for dataset_name in options.sets
        for name, predict in predictors.items()
    }
    print(format_score_table(rows), flush=True)
    for name, predict in predictors.items():
        print(
            f"\n{name}\nMIT1003 CC: {format_orientation_scores(predict, options.gaze / 'mit1003')}"
        )
        print(
            f"OSIE CC, five side by side: {score_panoramas(predict, options.gaze / 'osie', 5):.3f}"
        )
        if name in recsal_predictors:
            print(format_score_table(score_ranked_maps(predict, options.gaze / "osie")))


if __name__ == "__main__":
    main()
