"""Scores edits with evaluation models, none of which guides the edits."""

import argparse
from collections.abc import Callable, Iterator
from pathlib import Path

import cv2
import numpy as np

import recsal
from common.baselines import Unisal
from recsal.array_types import BoolMask, DoubleArray, FloatImage, RgbImage
from recsal.photo import read_mask, read_photo

INTERIOR_KERNEL, RING_KERNEL = np.ones((5, 5)), np.ones((49, 49))


def create_parser(description: str) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument(
        "--judge", type=Path, help="an evaluation model's directory, besides UNISAL"
    )
    parser.add_argument(
        "--sheets", type=Path, default=Path("runs/sheets"), help="for contact sheets"
    )
    return parser


def read_cases(directory: Path) -> Iterator[tuple[Path, RgbImage, BoolMask]]:
    """Yield each subdirectory with its photo.jpg and mask.png."""
    for case_directory in sorted(directory.iterdir()):
        photo = read_photo(case_directory / "photo.jpg").pixels
        yield case_directory, photo, read_mask(case_directory / "mask.png", photo.shape[:2]) > 127


class EvaluationModels:
    """UNISAL and, if `model_directory` is given, that recsal model."""

    def __init__(self, model_directory: Path | None) -> None:
        self.predictors: dict[str, Callable[[RgbImage], FloatImage]] = {"UNISAL": Unisal()}
        if model_directory:
            model = recsal.load_model(model_directory, backend="cpu")
            self.predictors[model_directory.name] = lambda x: np.asarray(
                recsal.predict(x, model=model)
            )

    def compute_saliency_fractions(self, photo: RgbImage, mask: BoolMask) -> DoubleArray:
        """Return the fraction of each model's saliency that is inside `mask`."""
        maps = (predict(photo) for predict in self.predictors.values())
        return np.array([x[mask].sum(dtype=float) / x.sum(dtype=float) for x in maps])

    def compute_change_percent(
        self, photo: RgbImage, edited: RgbImage, mask: BoolMask
    ) -> DoubleArray:
        """Return each model's relative change in the saliency fraction. A drop is negative."""
        before, after = (self.compute_saliency_fractions(x, mask) for x in (photo, edited))
        return 100 * (after / before - 1)

    def format_headings(self, measure: str) -> list[str]:
        return [f"{measure}, {name}" for name in self.predictors]


def measure_detail(photo: RgbImage, mask: BoolMask) -> tuple[float, float]:
    """Return the mean absolute Laplacian inside `mask`, and in a ring around it."""
    detail = np.abs(cv2.Laplacian(cv2.cvtColor(photo, cv2.COLOR_RGB2GRAY), cv2.CV_32F))
    interior = cv2.erode(mask.view(np.uint8), INTERIOR_KERNEL) > 0
    ring = (cv2.dilate(mask.view(np.uint8), RING_KERNEL) > 0) & ~mask
    return float(detail[interior].mean()), float(detail[ring].mean())


def compute_texture_ratio(photo: RgbImage, mask: BoolMask) -> float:
    interior_detail, ring_detail = measure_detail(photo, mask)
    return interior_detail / ring_detail
