from fractions import Fraction

import av
import pytest

import recsal
from recsal.video.metadata import XMP_BOX_UUID

from .helpers import create_frame, read_audio_packets, write_video

LOCATION = "+48.8584+002.2945/"
TAGS = {"creation_time": "2020-01-02T03:04:05.000000Z", "make": "Canon", "location": LOCATION}
APPLE_TAGS = {"com.apple.quicktime.location.ISO6709": LOCATION, "com.apple.quicktime.make": "Apple"}
PNG_BASE64 = "iVBORw0KGgo" + "A" * 65
CHAPTER = {"id": 1, "start": 0, "end": 100, "time_base": Fraction(1, 1000)}


def write_drone_video(directory):
    """Write a location into the tags, a chapter, a subtitle track and an attachment."""
    subtitle_path = directory / "track.srt"
    subtitle_path.write_text("1\n00:00:00,000 --> 00:00:00,160\nGPS (2.2945, 48.8584)\n\n")

    def add_locations(container, video):
        container.set_chapters([CHAPTER | {"metadata": {"title": LOCATION}}])
        subtitles = container.add_stream_from_template(subtitle_file.streams[0])
        container.add_attachment("track.gpx", "application/gpx+xml", LOCATION.encode())
        for owner in (container, video, subtitles, container.streams.audio[0]):
            owner.metadata.update(location=LOCATION, language="fre")
        packet = next(subtitle_file.demux())
        packet.stream = subtitles
        return [packet]

    with av.open(subtitle_path) as subtitle_file:
        return write_video(directory / "input.mkv", audio_count=1, configure=add_locations)


@pytest.mark.parametrize("suffix", [".mp4", ".mov", ".mkv"])
@pytest.mark.parametrize("tags", [TAGS, TAGS | APPLE_TAGS])
def test_tags_and_chapters_are_kept(tmp_path, transcode, tags, suffix):
    def add_metadata(container, _):
        container.metadata.update(tags)
        container.set_chapters([CHAPTER | {"metadata": {"title": "Start"}}])

    options = {"movflags": "use_metadata_tags"}
    source = write_video(tmp_path / "input.mov", configure=add_metadata, muxer_options=options)
    output, report = transcode(source, suffix)
    with av.open(output) as container:
        actual = {key.lower(): value.split(";")[0] for key, value in container.metadata.items()}
        assert [chapter["metadata"]["title"] for chapter in container.chapters()] == ["Start"]
    assert {key: actual[key.lower()] for key in tags} == tags and not report.losses


@pytest.mark.parametrize("suffix", [".mkv", ".mp4"])
def test_no_metadata_removes_location_from_all_streams(tmp_path, transcode, suffix):
    source = write_drone_video(tmp_path)
    assert source.read_bytes().count(b"48.8584") == 7
    output, report = transcode(source, suffix, metadata=False)
    assert b"48.8584" not in output.read_bytes()
    assert report.losses == ["subtitle stream 2 (srt)"]
    with av.open(output) as container:
        assert [stream.type for stream in container.streams] == ["video", "audio"]
        assert container.streams.audio[0].language == "fre" and not container.chapters()
        assert not any("location" in key.lower() for key in container.metadata)


def test_subtitles_are_copied_or_reported(tmp_path, transcode):
    source = write_drone_video(tmp_path)
    output, report = transcode(source)
    assert b"GPS (2.2945" in output.read_bytes()
    assert report.losses == ["attachment stream 3 (track.gpx)"]
    losses = transcode(source, ".mp4")[1].losses
    assert {"subtitle stream 2 (srt)", "the tag 'LOCATION' of stream 1"} <= set(losses)


@pytest.mark.parametrize("suffix", [".mp4", ".mkv"])
def test_cover_image_is_removed_and_reported(tmp_path, transcode, suffix):
    def add_cover(container, _):
        container.metadata["comment"] = PNG_BASE64
        stream = container.add_stream("png", width=160, height=120, pix_fmt="rgb24")
        stream.disposition = av.stream.Disposition.attached_pic
        return [
            *stream.encode(av.VideoFrame.from_ndarray(create_frame(), "rgb24")),
            *stream.encode(),
        ]

    source = write_video(tmp_path / "input.mp4", configure=add_cover)
    assert b"\x89PNG" in source.read_bytes()
    output, report = transcode(source, suffix)
    assert b"\x89PNG" not in output.read_bytes() and b"iVBOR" not in output.read_bytes()
    assert report.losses == ["cover image stream 1 (png)", "the tag 'comment'"]


def test_xmp_is_kept_without_its_thumbnail(tmp_path, transcode):
    packet = (
        '<rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#">'
        f'<rdf:Description xmlns:a="urn:a" a:place="{LOCATION}" a:image="{PNG_BASE64}"/></rdf:RDF>'
    ).encode()
    source = write_video(tmp_path / "input.mp4")
    with source.open("ab") as file:
        file.write((24 + len(packet)).to_bytes(4) + b"uuid" + XMP_BOX_UUID + packet)
    with av.open(transcode(source)[0], options={"export_xmp": "1"}) as container:
        assert LOCATION in container.metadata["xmp"] and "iVBOR" not in container.metadata["xmp"]
    assert transcode(source, ".mkv")[1].losses == ["the XMP data"]
    assert b"48.8584" not in transcode(source, ".mov", metadata=False)[0].read_bytes()


def test_telemetry_is_copied_only_with_metadata(tmp_path, transcode):
    def add_telemetry(container, _):
        packet = av.Packet(LOCATION.encode())
        packet.stream = container.add_data_stream("bin_data")
        packet.stream.time_base = packet.time_base = Fraction(1, 1000)
        packet.pts, packet.dts, packet.duration = 0, 0, 100
        return [packet]

    source = write_video(tmp_path / "input.mp4", configure=add_telemetry)
    assert b"48.8584" in transcode(source)[0].read_bytes()
    assert b"48.8584" not in transcode(source, ".m4v", metadata=False)[0].read_bytes()


@pytest.mark.parametrize("codec_tag", [b"apac", b"zzzz"])
def test_undecodable_audio_stream_is_dropped_and_reported(tmp_path, transcode, codec_tag):
    source = write_video(tmp_path / "input.mov", audio_count=2)
    head, marker, tail = source.read_bytes().rpartition(b"stsd")
    source.write_bytes(head + marker + tail.replace(b"mp4a", codec_tag).replace(b"esds", b"dapa"))
    output, report = transcode(source)
    assert read_audio_packets(output) == read_audio_packets(source)
    assert len(report.losses) == 1 and report.losses[0].startswith("audio stream 2")


def test_container_without_support_for_audio_codec_is_rejected(tmp_path, transcode):
    with pytest.raises(recsal.PhotoError, match=r"webm container does not support audio stream 1"):
        transcode(write_video(tmp_path / "input.mp4", audio_count=1), ".webm")
