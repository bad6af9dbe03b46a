import numpy as np
import pytest
from PIL import Image
from scipy.io import savemat

from recsal.evaluation.gaze_csv import GazeError
from recsal_export.data.supervision import group_by_order
from recsal_export.datasets import list_training_photos, read_dataset
from support.images import create_grass_image

FIXATION_CSV = "photo,observer,time,x,y\na.jpg,1,300,30,20.5\na.jpg,1,0,10,12\na.jpg,2,0,40,5\n"
SCANPATHS = [[[10, 12], [30, 20.5]], [[40, 5]]]


def write_photo(path):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(create_grass_image((48, 64))).save(path)


def read_scanpaths(directory):
    (recording,) = read_dataset(directory, "all")
    return [path.tolist() for path in recording.scanpaths]


def test_osie_reader_reads_the_published_layout(tmp_path):
    write_photo(tmp_path / "stimuli/1001.jpg")
    (tmp_path / "eye").mkdir()
    subjects = [
        {"fix_x": np.array(path)[:, 0] + 1, "fix_y": np.array(path)[:, 1] + 1} for path in SCANPATHS
    ]
    entries = np.array([{"img": "1001.jpg", "subjects": np.array(subjects)}])
    savemat(tmp_path / "eye/fixations.mat", {"fixations": entries})
    assert read_scanpaths(tmp_path) == SCANPATHS


def test_salicon_reader_reads_the_published_layout(tmp_path):
    for split in ("train", "val"):
        write_photo(tmp_path / f"images/{split}/COCO_{split}.jpg")
        (tmp_path / "fixations" / split).mkdir(parents=True)
        gaze = np.array([(np.add(path, 1),) for path in SCANPATHS], [("fixations", object)])
        savemat(tmp_path / f"fixations/{split}/COCO_{split}.mat", {"gaze": gaze})
    (val,) = read_dataset(tmp_path, "val")
    assert (
        val.photo.name == "COCO_val.jpg" and [path.tolist() for path in val.scanpaths] == SCANPATHS
    )
    assert [photo.name for photo in list_training_photos(tmp_path)] == ["COCO_train.jpg"]


def write_salicon_fixation_image(directory, values):
    write_photo(directory / "images/val/COCO_val.webp")
    (directory / "fixations/val").mkdir(parents=True)
    image = np.zeros((48, 64), np.uint8)
    image[[5, 12], [40, 10]] = values
    Image.fromarray(image).save(path := directory / "fixations/val/COCO_val.png")
    return path


def test_salicon_reader_reads_fixation_images(tmp_path):
    write_salicon_fixation_image(tmp_path, 255)
    (recording,) = read_dataset(tmp_path, "val")
    assert recording.photo.name == "COCO_val.webp" and not recording.is_ordered
    assert recording.scanpaths[0].tolist() == [[40, 5], [10, 12]]


def test_salicon_reader_rejects_density_maps_and_empty_files(tmp_path):
    path = write_salicon_fixation_image(tmp_path, [255, 90])
    with pytest.raises(GazeError, match=r"COCO_val\.png must be a binary image"):
        read_dataset(tmp_path, "val")
    path.write_bytes(b"")
    with pytest.raises(GazeError, match=r"COCO_val\.png is not a readable"):
        read_dataset(tmp_path, "val")


def test_mit1003_reader_detects_fixations_and_skips_the_cross(tmp_path):
    write_photo(tmp_path / "ALLSTIMULI/street.jpeg")
    (tmp_path / "DATA/hp").mkdir(parents=True)
    positions = np.repeat([[33, 25], [-900, -900], [5, 6], [61, 44]], [60, 20, 50, 70], 0)
    samples = positions + np.random.default_rng(0).normal(0, 1, positions.shape)
    savemat(tmp_path / "DATA/hp/street.mat", {"street": {"DATA": {"eyeData": samples}}})
    (recording,) = read_dataset(tmp_path, "all")
    assert recording.scanpaths[0] == pytest.approx(np.array([[32, 24], [4, 5], [60, 43]]), abs=0.6)
    assert group_by_order(recording, 5)[0] == pytest.approx(np.array([[4, 5]]), abs=0.6)


@pytest.mark.parametrize(
    "text",
    [
        FIXATION_CSV,
        "\ufeff" + FIXATION_CSV.replace("\n", "\r\n"),
        FIXATION_CSV.replace(",", ";").replace("20.5", "20,5"),
        FIXATION_CSV.replace(",", "\t"),
        "Study 4, exported today\n\n" + FIXATION_CSV + ",,,,\n\n",
        FIXATION_CSV.replace(
            "photo,observer,time,x,y", '"Image", Participant ,Time (ms),X (px),FIX_Y'
        ),
        FIXATION_CSV.replace("a.jpg", "photos\\A.JPG") + "a,2,500,NA,\n",
    ],
)
def test_csv_reader_accepts_common_dialects(tmp_path, text):
    write_photo(tmp_path / "photos/a.jpg")
    (tmp_path / "fixations.csv").write_bytes(text.encode())
    assert read_scanpaths(tmp_path) == SCANPATHS


@pytest.mark.parametrize(
    ("content", "expected_message"),
    [
        (FIXATION_CSV.replace(",x,", ",z,").encode(), "no header"),
        (FIXATION_CSV.replace("20.5", "far").encode(), "line 2: 'far'"),
        (FIXATION_CSV.replace("20.5", "20,5").encode(), "line 2: 6 cells"),
        (FIXATION_CSV.replace("20.5", '"1,234"').encode(), "thousands"),
        (FIXATION_CSV.replace("a.jpg,2", "b.jpg,2").encode(), "line 4: no images"),
        (FIXATION_CSV.encode("utf-16"), "UTF-8"),
        (b"photo,x,y\na.jpg,0.4,0.7\n", "fractions"),
    ],
)
def test_csv_reader_rejects_invalid_files(tmp_path, content, expected_message):
    write_photo(tmp_path / "a.jpg")
    (tmp_path / "fixations.csv").write_bytes(content)
    with pytest.raises(GazeError, match=expected_message):
        read_dataset(tmp_path, "all")


def test_dataset_splits_are_disjoint(tmp_path):
    names = [f"{n}.jpg" for n in range(40)]
    for name in names:
        write_photo(tmp_path / name)
    (tmp_path / "fixations.csv").write_text("photo,x,y\n" + "".join(f"{n},9,9\n" for n in names))
    train, val = (
        [item.photo.name for item in read_dataset(tmp_path, split)] for split in ("train", "val")
    )
    assert sorted(train + val) == sorted(names) and 0 < len(val) < 10
    (tmp_path / "val.txt").write_text("3.jpg\n")
    assert {photo.name for photo in list_training_photos(tmp_path)} == set(names) - {"3.jpg"}
    (tmp_path / "train.txt").write_text("2.jpg\n3.jpg\n")
    with pytest.raises(GazeError, match=r"3\.jpg is in both"):
        read_dataset(tmp_path, "train")
