"""Photos with subject masks, in the layout of DUTS (Wang et al. 2017)."""

import argparse
from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np

import recsal
from recsal.array_types import BoolMask, RgbImage
from recsal.photo import read_photo


def create_parser(description: str) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    add = parser.add_argument
    add("subjects", type=Path, help="a directory such as DUTS-TE, with *-Image and *-Mask")
    add("--step", type=int, default=1, help="use every STEP-th photo")
    add("--segmenter", default="fast", help="fast, accurate, or a directory")
    add("--threads", type=int)
    return parser


def load_model(options: argparse.Namespace) -> recsal.Model:
    return recsal.load_model(segmenter=options.segmenter, backend="cpu", threads=options.threads)


def iterate_subjects(directory: Path, step: int) -> Iterator[tuple[RgbImage, BoolMask]]:
    """Yield every `step`-th photo with its mask, unless that is empty."""
    (image_directory,) = directory.glob("*-Image")
    for path in sorted(directory.glob("*-Mask/*.png"))[::step]:
        mask = cv2.imread(str(path), cv2.IMREAD_GRAYSCALE) > 127
        if mask.any():
            yield read_photo(image_directory / f"{path.stem}.jpg").create_preview(mask.shape), mask


def select_largest_component(mask: BoolMask) -> BoolMask:
    _, labels, statistics, _ = cv2.connectedComponentsWithStats(mask.view(np.uint8))
    return labels == 1 + statistics[1:, cv2.CC_STAT_AREA].argmax()
