"""Reading a video file: its frames, its other packets, and the check for truncation."""

from collections import deque
from collections.abc import Iterator
from typing import Any, BinaryIO

import av
from av.container import InputContainer

DURATION_TOLERANCE_S = 0.5


def open_input(file: BinaryIO, **options: str) -> InputContainer:
    """Open `file` from its start. The container cannot refer to other files or to URLs."""
    file.seek(0)
    try:
        return av.open(file, "r", options={"protocol_whitelist": "none", **options})
    except OSError as error:  # probing an empty file seeks before its start
        raise ValueError(f"it is not a readable video file ({error.strerror})") from error


def read_unparsed_tags(file: BinaryIO) -> dict[str, str]:
    """Return the QuickTime atoms that FFmpeg reads only on request and cannot write."""
    with open_input(file) as container:
        parsed_keys = set(container.metadata)
    with open_input(file, export_all="1", export_xmp="1") as container:
        return {key: value for key, value in container.metadata.items() if key not in parsed_keys}


def read_frames(
    source: InputContainer, video: av.VideoStream, other_packets: deque[av.Packet[Any]]
) -> Iterator[av.VideoFrame]:
    """Yield the frames of `video`, and append the packets of other streams to `other_packets`.

    Raises:
        ValueError: The file has fewer packets or a shorter duration than its header declares.
    """
    is_avi = source.format.name == "avi"  # AVI stores only decoding timestamps
    decoding_timestamps: deque[int | None] = deque()
    expected_packet_count, duration_s = _get_declared_length(source, video)
    packet_count, end_s = 0, 0.0
    video.cctx.thread_type = "AUTO"
    for packet in source.demux():
        if packet.pts is not None:
            end_s = max(end_s, float((packet.pts + (packet.duration or 0)) * packet.time_base))
        if packet.stream is not video:
            other_packets.append(packet)
            continue
        packet_count += packet.size > 0
        if is_avi and packet.size:
            decoding_timestamps.append(packet.dts)
        for frame in video.decode(packet):
            if decoding_timestamps:
                frame.pts = decoding_timestamps.popleft()
            yield frame
    if packet_count < expected_packet_count:
        raise ValueError(f"it is truncated: {packet_count} of {expected_packet_count} frames exist")
    if end_s < duration_s - DURATION_TOLERANCE_S:
        raise ValueError(f"it is truncated: {end_s:.1f} s of {duration_s:.1f} s exist")


def _get_declared_length(source: InputContainer, video: av.VideoStream) -> tuple[int, float]:
    """Return the packet count and the duration in seconds. Either is 0 if it is unreliable."""
    if not video.frames:  # Matroska declares only a duration
        return 0, (source.duration or 0) / av.time_base
    if source.format.name == "avi":  # its count includes dropped frames, which have no packet
        return 0, float(video.frames * video.time_base)
    # The index of a QuickTime file omits the samples that follow the end of its edit list.
    return len(video.index_entries) if "mov" in source.format.name else video.frames, 0
