import json
import os
import shutil
from pathlib import Path

import pytest
from PIL import Image

import recsal
from support.batches import (
    create_pixels,
    read_outputs,
    read_report,
    run_recsal,
    write_mask,
    write_photo,
)

EMPTY_EDIT = "reduce photos --mask mask.png -o out"


@pytest.fixture(autouse=True)
def inputs(working_directory):
    write_photo("photos/a.png")
    write_mask("mask.png", is_empty=True)


def test_resume_skips_up_to_date_outputs_after_a_move(capsys):
    assert run_recsal(EMPTY_EDIT) == 0
    write_photo("photos/b.png")
    Path("photos").rename("card")
    Path("out").rename("results")
    assert run_recsal("reduce card --mask mask.png -o results --threads 2") == 0
    assert "1 done, 1 skipped, 0 failed" in capsys.readouterr().out


def replace_photo_keeping_timestamp():
    status = Path("photos/a.png").stat()
    write_photo("photos/a.png", seed=1)
    os.utime("photos/a.png", ns=(status.st_atime_ns, status.st_mtime_ns))


@pytest.mark.parametrize(
    ("change_files", "arguments", "expected_message"),
    [
        (replace_photo_keeping_timestamp, "", "from a different photo"),
        (lambda: write_mask("mask.png"), "", "with a different mask"),
        (lambda: write_photo("out/a.png", seed=2), "", "differs from the result"),
        (lambda: None, "--no-metadata", "with different options"),
        (lambda: None, "--strength 0.5", "with different options"),
        (lambda: None, "--keep 0,0,5,5", "with different options"),
    ],
)
def test_resume_neither_skips_nor_replaces_stale_output(change_files, arguments, expected_message):
    assert run_recsal(EMPTY_EDIT) == 0
    change_files()
    expected = read_outputs("out")
    assert run_recsal(f"{EMPTY_EDIT} {arguments}") == 1
    assert expected_message in read_report("out")[-1]["error"]
    assert read_outputs("out") == expected


def test_overwrite_replaces_stale_output():
    assert run_recsal(EMPTY_EDIT) == 0
    write_photo("photos/a.png", seed=1)
    assert run_recsal(f"{EMPTY_EDIT} --overwrite") == 0
    assert Image.open("out/a.png").tobytes() == create_pixels(1).tobytes()
    assert run_recsal(EMPTY_EDIT) == 0


def test_resume_records_output_whose_report_line_was_truncated():
    assert run_recsal(EMPTY_EDIT) == 0
    line = Path("out/report.jsonl").read_text()
    Path("out/report.jsonl").write_text(line[:30])
    assert run_recsal(EMPTY_EDIT) == 0
    assert Path("out/report.jsonl").read_text() == f"{line[:30]}\n{line}"


def test_resume_verifies_outputs_in_a_version1_report():
    shutil.copy("photos/a.png", "photos/b.png")
    assert run_recsal("predict photos -o out") == 0
    version1_keys = ("photo", "output", "status", "regions")
    lines = [json.dumps({key: row[key] for key in version1_keys}) for row in read_report("out")]
    Path("out/report.jsonl").write_text("\n".join(lines) + "\n")
    Image.open("out/a.png.png").copy().save("out/a.png.png", compress_level=1)
    write_photo("photos/b.png", seed=1)
    expected = read_outputs("out")
    assert run_recsal("predict photos -o out") == 1
    assert [row["status"] for row in read_report("out")[2:]] == ["done", "failed"]
    assert read_outputs("out") == expected


@pytest.mark.parametrize("output", ["photos", "photos/a.png"])
def test_in_place_leaves_unedited_file_unchanged(output):
    frames = [Image.fromarray(create_pixels(1))]
    write_photo("photos/a.png", save_all=True, append_images=frames)
    expected = read_outputs("photos")
    assert run_recsal(f"reduce photos/a.png --mask mask.png -o {output} --overwrite") == 0
    assert read_outputs("photos") == expected


def test_in_place_removes_metadata_of_unedited_file():
    exif = Image.Exif()
    exif[271] = "Pinhole"
    write_photo("photos/a.png", exif=exif)
    assert run_recsal("reduce photos --mask mask.png -o photos --overwrite --no-metadata") == 0
    assert not Image.open("photos/a.png").getexif()


def test_report_names_the_losses_of_each_file(capsys):
    for name in ("scan0.tif", "scan1.tif"):
        frames = [Image.fromarray(create_pixels(1))]
        write_photo(f"photos/{name}", save_all=True, append_images=frames)
    assert run_recsal(EMPTY_EDIT) == 0
    losses = [" ".join(row["losses"]) for row in read_report("out")]
    assert ["frames" in text for text in losses] == [False, True, True]
    first_line, second_line = capsys.readouterr().err.splitlines()
    assert "scan0.tif" in first_line and "scan1.tif" in second_line


def test_bad_files_do_not_stop_the_batch(monkeypatch):
    Path("photos/0-truncated.jpg").write_bytes(b"\xff\xd8\xff")
    Path("photos/1-dangling.jpg").symlink_to("missing.jpg")
    os.mkfifo("photos/2-pipe.jpg")
    write_photo("photos/3-huge.jpg")
    predict = recsal.predict

    def predict_or_exhaust_memory(path, **options):
        if "huge" in path.name:
            raise MemoryError("allocation failed")
        return predict(path, **options)

    monkeypatch.setattr(recsal, "predict", predict_or_exhaust_memory)
    assert run_recsal("predict photos -o out") == 1
    *failures, success = read_report("out")
    expected_messages = ["damaged", "No such file", "not a regular file", "MemoryError"]
    for record, expected_message in zip(failures, expected_messages, strict=True):
        assert expected_message in record["error"]
    assert success["status"] == "done"
