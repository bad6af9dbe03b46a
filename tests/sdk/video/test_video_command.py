import pytest

from recsal.apps.cli import main
from support.images import draw_distractor

from .helpers import CENTER, MASK_BOX, create_frame, find_red_pixels, read_pixels, write_video


def run_reduce(source, *arguments):
    box = ",".join(map(str, MASK_BOX))
    output = source.with_name("output.mp4")
    return main(["reduce", str(source), "--mask", box, "-o", str(output), *arguments]), output


def test_command_counts_edited_frames(tmp_path, capsys):
    frames = [create_frame() * 0, create_frame(), create_frame()]
    status, output = run_reduce(write_video(tmp_path / "input.mp4", frames), "--operator", "warp")
    assert status == 0 and not find_red_pixels(read_pixels(output)).any()
    expected = ["2 of 3 frames were edited.", "frame 0: no region is in view, or none was detected"]
    assert capsys.readouterr().out.splitlines() == expected


def test_command_fails_and_lists_frames_with_visible_object(tmp_path, capsys):
    frames = [create_frame() for _ in range(4)]
    for frame in frames[1:3]:
        draw_distractor(frame, CENTER, 30)
    status, output = run_reduce(write_video(tmp_path / "input.mp4", frames), "--operator", "warp")
    captured = capsys.readouterr()
    assert status == 1 and output.exists() and "2 of 4 frames" in captured.out
    assert "frames 1-2: the object left the edited region" in captured.err


@pytest.mark.parametrize("content", [b"", b"not a video"])
def test_command_rejects_invalid_video_without_output(tmp_path, capsys, content):
    (source := tmp_path / "input.mp4").write_bytes(content)
    assert run_reduce(source)[0] == 1
    assert "cannot edit the video" in capsys.readouterr().err
    assert list(tmp_path.iterdir()) == [source]
