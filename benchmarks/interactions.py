"""Writes contact sheets of `select` followed by the default edit, for a click and for a box."""

import argparse
import json
from pathlib import Path

import recsal
from common import reporting
from recsal.photo import read_photo


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", type=Path, help="a JSON list of objects with photo, click and box")
    parser.add_argument("photos", type=Path, help="the directory that `photo` is relative to")
    parser.add_argument("--segmenter", default="fast")
    parser.add_argument("--sheets", type=Path, default=Path("runs/sheets"))
    options = parser.parse_args()
    model, rows = recsal.load_model(segmenter=options.segmenter, backend="cpu"), []
    for case in json.loads(options.cases.read_text()):
        photo = read_photo(options.photos / case["photo"]).pixels
        masks = [recsal.select(photo, case[key], model=model) for key in ("click", "box")]
        clicked, boxed = (recsal.reduce_distraction(photo, x, model=model).image for x in masks)
        outlined = reporting.draw_outline(photo, masks[0], (255, 0, 255))
        rows.append(reporting.create_sheet_row([outlined, clicked, boxed], masks[1]))
    reporting.write_sheets(rows, options.sheets, "interactions")


if __name__ == "__main__":
    main()
