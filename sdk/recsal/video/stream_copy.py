"""The streams that are copied without decoding."""

import io
from collections import defaultdict, deque
from typing import Any

import av
from av.container import InputContainer, OutputContainer
from av.stream import AttachmentStream, Discard, Disposition, Stream

from recsal.video.metadata import copy_stream_metadata

PREROLL_PACKET_COUNT = 4  # an audio decoder needs them before the first audible packet
STILL_IMAGE_DISPOSITIONS = (
    Disposition.attached_pic | Disposition.timed_thumbnails | Disposition.still_image
)
FONT_SUFFIXES = (".otf", ".ttc", ".ttf", ".woff", ".woff2")


def select_video_stream(source: InputContainer) -> av.VideoStream:
    """Return the largest decodable video stream that is not a cover image or a thumbnail."""
    streams = [
        stream
        for stream in source.streams.video
        if stream.cctx and not stream.disposition & STILL_IMAGE_DISPOSITIONS
    ]
    if not streams:
        raise ValueError("it has no decodable video stream")
    return max(streams, key=lambda stream: stream.cctx.width * stream.cctx.height)


class StreamCopier:
    """Adds to `output` the other streams of `video`'s container that are safe to copy.

    Other video streams and attached images would show the unedited object. Without
    `keep_metadata`, only audio is copied: drones and dashcams store locations in subtitles.

    Raises:
        ValueError: The output container does not support a decodable audio stream.
    """

    def __init__(self, video: av.VideoStream, output: OutputContainer, keep_metadata: bool) -> None:
        self.losses: list[str] = []
        self._output = output
        self._output_streams: dict[int, Stream] = {}
        self._last_dts: dict[int, int] = {}
        self._preroll: dict[int, deque[av.Packet[Any]]] = defaultdict(
            lambda: deque(maxlen=PREROLL_PACKET_COUNT)
        )
        for stream in video.container.streams:
            # The muxer rebuilds the chapter and timecode tracks from the metadata.
            is_timecode = (
                stream.name is None and stream.frames == 1 and "timecode" in stream.metadata
            )
            is_rebuilt = stream.type == "data" and (stream.discard == Discard.all or is_timecode)
            if stream is video or is_rebuilt:
                continue
            if _is_copyable(stream, output.format.name, keep_metadata):
                copy = self._output_streams[stream.index] = output.add_stream_from_template(stream)
                self.losses += copy_stream_metadata(stream, copy, keep_metadata)
            elif keep_metadata or stream.type in ("audio", "video", "subtitle"):
                self.losses.append(_describe_stream(stream))

    def copy_packet(self, packet: av.Packet[Any]) -> None:
        """Mux `packet`, unless its stream is dropped or an edit list excludes it."""
        index = packet.stream_index
        if index not in self._output_streams or packet.dts is None:
            return
        packet.stream = self._output_streams[index]
        if packet.is_discard:
            if index not in self._last_dts:
                self._preroll[index].append(packet)
            return
        # Consecutive segments of an edit list overlap by a packet.
        if packet.stream.type == "audio" and packet.dts <= self._last_dts.get(
            index, packet.dts - 1
        ):
            return
        self._last_dts[index] = packet.dts
        self._output.mux([*self._preroll.pop(index, ()), packet])


def _is_copyable(stream: Stream, container_format: str, keep_metadata: bool) -> bool:
    if stream.name is None:  # FFmpeg would omit the configuration of an unknown codec
        return False
    if stream.type == "audio":
        is_supported = _can_mux(stream, container_format)
        if stream.cctx and not is_supported:
            raise ValueError(
                f"the {container_format} container does not support {_describe_stream(stream)}; "
                f"use another output extension, such as .mkv"
            )
        return is_supported
    if not keep_metadata or stream.type == "video":
        return False
    if isinstance(stream, AttachmentStream):
        return container_format == "matroska" and stream.name.lower().endswith(FONT_SUFFIXES)
    return _can_mux(stream, container_format)


def _can_mux(stream: Stream, container_format: str) -> bool:
    """Return whether the muxer accepts `stream`, which only writing a header reveals."""
    try:
        with av.open(io.BytesIO(), "w", container_format) as container:
            container.add_stream_from_template(stream)
            container.start_encoding()
    except (av.FFmpegError, ValueError):
        return False
    return True


def _describe_stream(stream: Stream) -> str:
    kind = "cover image" if stream.disposition & STILL_IMAGE_DISPOSITIONS else stream.type
    return f"{kind} stream {stream.index} ({stream.name or 'unknown codec'})"
