import json

import numpy as np
import pytest
from PIL import Image

import recsal

RECIPE_NAMES = [
    "warp",
    "warp-flow",
    "partial",
    "recolor",
    "conv",
    "laplacian",
    "laplacian-recolor",
    "emphasis",
    "gan",
]


@pytest.mark.parametrize("name", RECIPE_NAMES)
@pytest.mark.usefixtures("extracted_directory")
def test_recipe_renders_its_stored_result(golden_directory, name):
    directory = golden_directory / "recipes"
    photo = directory / ("gan-photo.png" if name == "gan" else "photo.png")
    recipe = recsal.Recipe.load(directory / f"{name}.recipe")
    edit = recipe.apply(photo)

    expected = np.asarray(Image.open(directory / f"{name}.png"), int)
    # The migration resamples the blend between a warp's patches where its flow is not zero.
    tolerance = 6 if name in ("warp", "warp-flow") else 1
    np.testing.assert_allclose(edit.image, expected, atol=tolerance)
    assert np.abs(edit.image - expected)[edit.mask].mean() < 0.5
    keys = "operator", "before", "after"
    actual_regions = [
        {"box": list(region.box)} | {key: getattr(region, key) for key in keys}
        for region in edit.regions
    ]
    assert actual_regions == json.loads((directory / "regions.json").read_text())[name]
    assert np.array_equal(
        recsal.Recipe.from_bytes(recipe.to_bytes()).apply(photo).image, edit.image
    )
