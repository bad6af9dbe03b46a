"""An editor's preview, slider and export: python examples/desktop_app.py PHOTO X Y OUTPUT"""

import sys

from PIL import Image, ImageOps

import recsal

path, x, y, output = sys.argv[1:]
preview = ImageOps.exif_transpose(Image.open(path))
preview.thumbnail((1200, 1200))

# A click on the preview selects the object.
mask = recsal.select(preview, recsal.Point(int(x), int(y)))
recipe = recsal.reduce_distraction(preview, mask).recipe  # the only slow call

for strength in (0.25, 0.5, 1):  # the slider
    displayed_image = recipe.apply(preview, strength=strength).image

# The app can store the recipe in its project file, and apply it to the original later.
recipe_bytes = recipe.to_bytes()
recsal.Recipe.from_bytes(recipe_bytes).apply(path, strength=strength).save(output)
