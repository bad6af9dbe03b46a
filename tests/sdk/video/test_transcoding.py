from fractions import Fraction

import av
import cv2
import numpy as np
import pytest

import recsal
from recsal.image.cicp import TRANSFER_HLG, TRANSFER_PQ, Cicp
from recsal.image.color import ColorSpace, quantize
from recsal.video.report import FrameStatus
from recsal.video.transcoding import VideoOptions, transcode_video

from .helpers import (
    SHAPE,
    create_frame,
    create_mask,
    find_red_pixels,
    read_audio_packets,
    read_frames,
    read_pixels,
    write_video,
)


def test_transcode_preserves_audio_timing_and_brightness(tmp_path, transcode):
    source = write_video(tmp_path / "input.MP4", audio_count=1)
    output, report = transcode(source)
    assert report.frame_statuses == [FrameStatus.EDITED] * 4 and not report.losses
    assert read_audio_packets(output) == read_audio_packets(source)
    assert [frame.time for frame in read_frames(output)] == [0, 0.04, 0.08, 0.14]
    before, after = read_pixels(source), read_pixels(output)
    assert find_red_pixels(before).any() and not find_red_pixels(after).any()
    assert abs((after.astype(int) - before)[:, 70:].mean()) < 0.5


# (a, b, c, d) of a display matrix, and the stored frame that it displays upright.
ORIENTATIONS = {
    (-1, 0, 0, 1): np.fliplr,
    (1, 0, 0, -1): np.flipud,
    (-1, 0, 0, -1): lambda frame: np.rot90(frame, 2),
    (0, 1, -1, 0): np.rot90,
    (0, -1, 1, 0): lambda frame: np.rot90(frame, -1),
    (0, 1, 1, 0): lambda frame: frame.swapaxes(0, 1),
    (0, -1, -1, 0): lambda frame: np.rot90(frame, 2).swapaxes(0, 1),
}


@pytest.mark.parametrize("coefficients", ORIENTATIONS)
def test_mask_refers_to_displayed_orientation(tmp_path, transcode, coefficients):
    a, b, c, d = (value << 16 for value in coefficients)
    matrix = [a, b, 0, c, d, 0, 0, 0, 1 << 30]
    source = write_video(
        tmp_path / "input.mp4",
        [ORIENTATIONS[coefficients](create_frame())],
        configure=lambda _, stream: stream.set_display_matrix(matrix),
    )
    (frame,) = read_frames(transcode(source)[0])
    assert not find_red_pixels(frame.to_ndarray(format="rgb24")).any()
    assert np.frombuffer(frame.side_data["DISPLAYMATRIX"], np.int32).tolist() == matrix


@pytest.mark.parametrize("suffix", [".mp4", ".mkv", ".webm"])
def test_non_square_pixels_accept_mask_at_displayed_shape(tmp_path, transcode, suffix):
    def set_pixel_aspect_ratio(_, stream):
        stream.cctx.sample_aspect_ratio = Fraction(2)

    source = write_video(tmp_path / "input.mp4", [create_frame()], configure=set_pixel_aspect_ratio)
    output, _ = transcode(source, suffix, mask=create_mask().repeat(2, 1))
    assert not find_red_pixels(read_pixels(output)).any()
    with av.open(output) as container:
        assert container.streams.video[0].sample_aspect_ratio == 2


@pytest.mark.parametrize("suffix", [".mp4", ".mkv"])
def test_edit_list_excludes_trimmed_frames_and_audio(tmp_path, transcode, suffix):
    source = write_video(
        tmp_path / "input.mp4",
        audio_count=1,
        timestamps_ms=range(-800, 1200, 100),
        options={"g": "3"},
    )
    # Shorten each track's only segment to 300 ms.
    data = bytearray(source.read_bytes())
    start = data.index(b"mvhd") + 16
    duration = int.from_bytes(data[start : start + 4]) * 3 // 10
    for offset in (data.index(b"elst"), data.rindex(b"elst")):
        data[offset + 12 : offset + 16] = duration.to_bytes(4)
    source.write_bytes(data)
    output, report = transcode(source, suffix)
    assert len(report.frame_statuses) == len(read_frames(output)) == 3
    assert len(read_audio_packets(output)) <= 10


@pytest.mark.parametrize(
    ("transfer", "suffix"), [(1, ".mkv"), (16, ".mp4"), (16, ".webm"), (18, ".mov")]
)
def test_ten_bit_video_keeps_depth_and_hdr_metadata(tmp_path, transcode, transfer, suffix):
    def set_color(_, stream):
        stream.cctx.color_primaries, stream.cctx.color_trc, stream.cctx.colorspace = 9, transfer, 9

    pixels = create_frame().astype(np.uint16) * 170
    pixels[80:] = np.linspace(30000, 33000, SHAPE[1], dtype=np.uint16)[:, None]
    display = "G(8500,39850)B(6550,2300)R(35400,14600)WP(15635,16450)L(10000000,10000)"
    parameters = f"mastering-display={display}:cll=1000,400" if transfer == 16 else ""
    source = write_video(
        tmp_path / "input.mp4",
        [pixels],
        pixel_format="yuv420p10le",
        options={"x264-params": parameters},
        configure=set_color,
    )
    output, report = transcode(source, suffix)
    (frame,) = read_frames(output)
    assert (frame.format.name, frame.color_primaries, frame.color_trc) == (
        "yuv420p10le",
        9,
        transfer,
    )
    result = frame.to_ndarray(format="gbrp16le")
    fill_error = result[create_mask() > 0].mean(0) - pixels[:20].mean((0, 1))
    assert np.abs(fill_error).max() < 1000 and not report.losses
    # The gradient spans 12 levels at 8 bits.
    assert len(np.unique(np.frombuffer(frame.planes[0], "<u2").reshape(SHAPE[0], -1)[100])) > 25
    if transfer == 16:
        assert np.frombuffer(frame.side_data["CONTENT_LIGHT_LEVEL"], "u4").tolist() == [1000, 400]
        values = np.frombuffer(frame.side_data["MASTERING_DISPLAY_METADATA"], "i4")[:20]
        expected = [0.708, 0.292, 0.17, 0.797, 0.131, 0.046, 0.3127, 0.329, 1, 1000]
        assert values[::2] / values[1::2] == pytest.approx(expected, abs=1e-3)


@pytest.mark.parametrize(
    ("codec", "pixel_format", "shape", "suffix"),
    [
        ("png", "rgb24", (119, 159), ".mov"),
        ("mjpeg", "yuvj422p", SHAPE, ".avi"),
        ("libx264", "yuv444p", SHAPE, ".mkv"),
    ],
)
def test_pixel_formats_keep_their_colors(tmp_path, transcode, codec, pixel_format, shape, suffix):
    frame = cv2.GaussianBlur(create_frame(shape=shape), (0, 0), 1.5)
    source = write_video(
        tmp_path / f"input{suffix}", [frame] * 4, codec=codec, pixel_format=pixel_format
    )
    before, after = read_pixels(source), read_pixels(transcode(source, ".mp4")[0])
    assert np.abs((after.astype(int) - before)[:, 70:].mean((0, 1, 2))).max() < 2
    assert not find_red_pixels(after).any()


@pytest.mark.parametrize("suffix", [".mp4", ".mkv"])
def test_truncated_video_is_rejected(tmp_path, transcode, suffix):
    source = write_video(
        tmp_path / f"input{suffix}",
        timestamps_ms=range(0, 4000, 1000),
        options={"g": "1"},
        muxer_options={"movflags": "faststart"} if suffix == ".mp4" else None,
    )
    source.write_bytes(source.read_bytes()[: source.stat().st_size // 2])
    with pytest.raises(recsal.PhotoError, match="truncated"):
        transcode(source)
    assert list(tmp_path.iterdir()) == [source]


@pytest.mark.parametrize("transfer", [TRANSFER_PQ, TRANSFER_HLG])
def test_hdr_frames_reach_editor_in_their_color_space(tmp_path, transfer):
    def set_color(_, stream):
        stream.cctx.color_primaries, stream.cctx.color_trc, stream.cctx.colorspace = 9, transfer, 9

    def check_keyframe(photo, *_):
        assert np.abs(photo.create_preview(SHAPE).astype(int) - create_frame()).mean() < 4
        raise recsal.Cancelled

    encoded = ColorSpace(3, cicp=Cicp(9, transfer)).from_srgb(create_frame() / np.float32(255))
    frames = [quantize(encoded, np.dtype(np.uint16))]
    source = write_video(
        tmp_path / "input.mp4", frames, pixel_format="yuv420p10le", configure=set_color
    )
    with pytest.raises(recsal.Cancelled):
        transcode_video(source, tmp_path / "output.mp4", check_keyframe, VideoOptions())
