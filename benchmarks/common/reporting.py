"""Markdown tables and contact sheets."""

from itertools import batched
from pathlib import Path

import cv2
import numpy as np

from recsal.array_types import BoolMask, RgbImage

SHEET_CROP_SHAPE = (270, 400)
SHEET_GAP_PX = 4
ROWS_PER_SHEET = 3


def print_header(*headings: str) -> None:
    print_row(*headings)
    print("|---" * len(headings) + "|")


def print_row(*cells: str | float) -> None:
    print("|", *(f"{x if isinstance(x, str) else format(x, '.1f')} |" for x in cells), flush=True)


def draw_outline(
    image: RgbImage, mask: BoolMask, color: tuple[int, int, int], thickness_px: int = 1
) -> RgbImage:
    contours = cv2.findContours(mask.view(np.uint8), cv2.RETR_LIST, cv2.CHAIN_APPROX_NONE)[0]
    return cv2.drawContours(image.copy(), contours, -1, color, thickness_px)


def create_sheet_row(images: list[RgbImage], mask: BoolMask) -> RgbImage:
    """Crop each image around the mask's largest component, and outline the mask in the first."""
    _, labels, statistics, _ = cv2.connectedComponentsWithStats(mask.view(np.uint8))
    points = np.argwhere(labels == 1 + statistics[1:, cv2.CC_STAT_AREA].argmax())
    center = points[np.square(points - points.mean(0)).sum(1).argmin()]
    corner = center - np.array(SHEET_CROP_SHAPE) // 2
    top, left = np.minimum(corner, np.subtract(mask.shape, SHEET_CROP_SHAPE)).clip(0)
    height, width = SHEET_CROP_SHAPE
    cells = np.zeros((len(images), height + SHEET_GAP_PX, width + SHEET_GAP_PX, 3), np.uint8)
    for cell, image in zip(
        cells, [draw_outline(images[0], mask, (0, 255, 0)), *images[1:]], strict=True
    ):
        crop = image[top : top + height, left : left + width]
        cell[: crop.shape[0], : crop.shape[1]] = crop
    return np.hstack(cells)


def write_sheets(rows: list[RgbImage], directory: Path, name: str) -> None:
    directory.mkdir(parents=True, exist_ok=True)
    for page_number, page_rows in enumerate(batched(rows, ROWS_PER_SHEET), 1):
        cv2.imwrite(str(directory / f"{name}-{page_number}.png"), np.vstack(page_rows)[..., ::-1])
