"""Generates the images in the docs: python examples/pictures.py"""

from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw

import recsal

EXAMPLES_DIRECTORY = Path(__file__).parent
DOCS_DIRECTORY = EXAMPLES_DIRECTORY.parent / "docs"
PHOTO_PATH, MASK_PATH = EXAMPLES_DIRECTORY / "rocket.jpg", EXAMPLES_DIRECTORY / "rocket-mask.png"
CLICK = recsal.Point(192, 290)


def save_row(images: dict[str, np.ndarray], name: str) -> None:
    panels = [Image.fromarray(pixels) for pixels in images.values()]
    for label, panel in zip(images, panels, strict=True):
        ImageDraw.Draw(panel).text((panel.width / 2, 20), label, anchor="mm", font_size=18)
    Image.fromarray(np.hstack(panels)).save(DOCS_DIRECTORY / name, quality=90)


edit = recsal.reduce_distraction(PHOTO_PATH, recsal.select(PHOTO_PATH, CLICK))
before = edit.recipe.apply(PHOTO_PATH, strength=0).image
marked = Image.fromarray(before)
ImageDraw.Draw(marked).circle(CLICK, 7, "white", "black", 2)
save_row({"one click": np.asarray(marked), "result": edit.image}, "before-after.jpg")

results = {"photo": before} | {
    name: recsal.reduce_distraction(PHOTO_PATH, MASK_PATH, operator=name).image
    for name in ("warp", "recolor", "conv", "laplacian")
}
results["emphasize"] = recsal.draw_attention(PHOTO_PATH, MASK_PATH).image
save_row({name: pixels[:, 110:290] for name, pixels in results.items()}, "operators.jpg")
