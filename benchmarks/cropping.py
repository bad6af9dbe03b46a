"""Scores `suggest_crop` by the recorded fixations that it keeps, and by the faces that it cuts."""

import argparse
from collections import defaultdict
from pathlib import Path

import numpy as np
import pyvips

import recsal
from common.baselines import load_face_detector
from common.reporting import print_header, print_row
from recsal.array_types import DoubleArray, RgbImage
from recsal.detection.cropping import compute_crop_shape
from recsal.image.geometry import Box, Shape, intersect_boxes
from recsal_export.data.samples import read_rgb_image
from recsal_export.datasets import read_dataset

ASPECT_RATIOS = {"1:1": 1, "9:16": 9 / 16, "16:9": 16 / 9}
BASELINES = ("center", "libvips")
METHODS = (*BASELINES, "recsal", "best")
CUT_FACE_AREA_RANGE = (0.1, 0.9)  # the fraction of a cut face's box that is inside the crop


def create_box(x: int, y: int, shape: Shape) -> Box:
    return Box(x, y, x + shape[1], y + shape[0])


def find_vips_crop(photo: RgbImage, shape: Shape) -> Box:
    image = pyvips.Image.new_from_array(photo, interpretation="srgb")
    crop = image.smartcrop(shape[1], shape[0], interesting="attention")
    return create_box(-crop.xoffset, -crop.yoffset, shape)


def find_best_crop(fixation_counts: DoubleArray, shape: Shape) -> Box:
    """Return the crop that keeps the most recorded fixations."""
    x, y = (
        int(np.convolve(fixation_counts.sum(axis), np.ones(shape[1 - axis]), "valid").argmax())
        for axis in (0, 1)
    )
    return create_box(x, y, shape)


def is_cut(face: Box, crop: Box) -> bool:
    inside_fraction = np.prod(intersect_boxes(face, crop).shape) / np.prod(face.shape)
    return bool(CUT_FACE_AREA_RANGE[0] < inside_fraction < CUT_FACE_AREA_RANGE[1])


def print_scores(name: str, scores: list[dict[str, tuple[float, ...]]]) -> None:
    """Each score is the kept fraction of fixations, and whether any face or the largest is cut."""
    means = {method: 100 * np.mean([score[method] for score in scores], 0) for method in METHODS}
    baseline = max(means[method][0] for method in BASELINES)
    gap_closed = 100 * (means["recsal"][0] - baseline) / (means["best"][0] - baseline)
    cuts = (" / ".join(f"{means[method][i]:.1f}" for method in METHODS[:3]) for i in (1, 2))
    print_row(name, *(means[method][0] for method in METHODS), gap_closed, *cuts)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("gaze", type=Path, help="contains osie/, mit1003/ and any other --sets")
    parser.add_argument("--model", default="fast")
    parser.add_argument("--sets", nargs="+", default=["osie", "mit1003", "eyecrowd", "salicon"])
    parser.add_argument("--split", choices=["train", "val"], default="val")
    options = parser.parse_args()
    model, detect_faces = recsal.load_model(options.model), load_face_detector()
    scores = defaultdict(list)
    for dataset_name in options.sets:
        for recording in read_dataset(options.gaze / dataset_name, options.split):
            photo = read_rgb_image(recording.photo)
            height, width = photo.shape[:2]
            x, y = recording.get_fixations((height, width)).T
            bin_edges = np.arange(height + 1) - 0.5, np.arange(width + 1) - 0.5
            counts, faces = np.histogram2d(y, x, bin_edges)[0], detect_faces(photo)
            for ratio_name, ratio in ASPECT_RATIOS.items():
                shape = compute_crop_shape((height, width), ratio)
                crops = {
                    "center": create_box((width - shape[1]) // 2, (height - shape[0]) // 2, shape),
                    "libvips": find_vips_crop(photo, shape),
                    "recsal": recsal.suggest_crop(photo, aspect_ratio=ratio, model=model),
                    "best": find_best_crop(counts, shape),
                }
                score = {}
                for method, crop in crops.items():
                    cuts = [is_cut(face, crop) for face in faces]
                    score[method] = counts[crop.slices].sum() / len(x), any(cuts), any(cuts[:1])
                for row_name in (ratio_name, dataset_name, "all"):
                    scores[row_name].append(score)
    print("% of fixations kept; % of crops that cut a face, as center / libvips / recsal")
    print_header("", *METHODS, "% of gap closed", "Any face cut", "Largest face cut")
    for row_name in (*ASPECT_RATIOS, *options.sets, "all"):
        print_scores(row_name, scores[row_name])


if __name__ == "__main__":
    main()
