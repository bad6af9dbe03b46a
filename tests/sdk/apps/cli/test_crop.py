import shutil

import numpy as np
import pytest
from PIL import Image

import recsal
from recsal.networks.model_registry import SEGMENTERS
from support.batches import create_pixels, read_report, run_recsal, write_photo
from support.photo_files import MAKE, ORIENTATION, create_exif


@pytest.mark.parametrize("aspect_ratio", ["2:1", "4/2", "200x100", "2"])
def test_crop_writes_suggested_box_of_upright_photo(aspect_ratio, capsys):
    write_photo("a.png", exif=create_exif({MAKE: "Pinhole", ORIENTATION: 6}))
    assert run_recsal(f"crop a.png --aspect-ratio {aspect_ratio} -o b.png") == 0
    box = recsal.Box(*map(int, capsys.readouterr().out.split(",")))
    assert box == recsal.suggest_crop("a.png", aspect_ratio=2)
    with Image.open("b.png") as image:
        np.testing.assert_array_equal(image, np.rot90(create_pixels(), -1)[box.slices])
        assert dict(image.getexif()) == {MAKE: "Pinhole", ORIENTATION: 1}


def test_crop_batch_reports_box_and_rejects_output_of_another_ratio():
    write_photo("photos/a.png")
    assert run_recsal("crop photos --aspect-ratio 1 -o out") == 0
    assert recsal.Box(*read_report("out")[0]["crop"]).shape == (48, 48)
    assert run_recsal("crop photos --aspect-ratio 1:2 -o out") == 1


def test_crop_batch_rejects_output_of_another_segmenter():
    write_photo("photos/a.png")
    shutil.copytree(SEGMENTERS.fast_directory, "segmenter")
    assert run_recsal("crop photos --aspect-ratio 1 -o out") == 0
    assert run_recsal("crop photos --aspect-ratio 1 -o out --segmenter segmenter") == 1
    assert "with different options" in read_report("out")[-1]["error"]


@pytest.mark.parametrize("aspect_ratio", ["1:0", "1:2:3", "square", "nan", "4:"])
def test_crop_rejects_invalid_aspect_ratio(aspect_ratio, capsys):
    with pytest.raises(SystemExit, match="2"):
        run_recsal(f"crop a.png --aspect-ratio {aspect_ratio} -o b.png")
    assert repr(aspect_ratio) in capsys.readouterr().err
