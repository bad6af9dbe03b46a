"""The edit of a video file: decoding, propagation, encoding and muxing."""

from collections import deque
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Any

import av
from av.container import InputContainer, OutputContainer

from recsal.array_types import CoverageMask
from recsal.errors import PhotoError
from recsal.image.geometry import Shape, has_same_aspect_ratio
from recsal.image.resize import resize
from recsal.photo import MAX_PIXELS, MaskSource, read_mask, read_photo
from recsal.photo.decoding import check_size
from recsal.utils.atomic_write import atomic_write, translate_write_errors
from recsal.video.demuxing import open_input, read_frames, read_unparsed_tags
from recsal.video.edit_propagation import Editor, EditPropagator
from recsal.video.encoding import CONTAINER_FORMATS, add_video_stream
from recsal.video.frame_conversion import FrameConverter
from recsal.video.metadata import (
    append_unparsed_tags,
    copy_container_metadata,
    copy_stream_metadata,
    select_muxer_options,
)
from recsal.video.report import VideoReport
from recsal.video.stream_copy import StreamCopier, select_video_stream

# Wraps the frames, given their expected count or 0.
type ProgressTracker = Callable[[Iterable[av.VideoFrame], int], Iterable[av.VideoFrame]]


@dataclass(frozen=True)
class VideoOptions:
    mask: MaskSource | None = None
    keep: MaskSource | None = None
    max_pixels: int = MAX_PIXELS
    metadata: bool = True
    overwrite: bool = False
    track_progress: ProgressTracker = lambda frames, _: frames


def transcode_video(
    input_path: Path, output_path: Path, editor: Editor, options: VideoOptions
) -> VideoReport:
    """Write an edited copy of a video, atomically.

    Raises:
        PhotoError: The input is not a complete video, or the output cannot be written.
        MaskError: A mask does not fit the frames.
        TooLargeError: A frame exceeds `options.max_pixels`.
    """
    container_format = CONTAINER_FORMATS.get(output_path.suffix.lower())
    if container_format is None:
        raise PhotoError(
            f"a video's output extension must be one of {', '.join(CONTAINER_FORMATS)}, "
            f"got {output_path.suffix!r}"
        )
    # FFmpeg gets open files, because it would interpret a name such as "http:x.mp4" as a URL.
    with (
        input_path.open("rb") as input_file,
        translate_write_errors(output_path, PhotoError),
        atomic_write(output_path, overwrite=options.overwrite) as output_file,
    ):
        try:
            unparsed_tags = read_unparsed_tags(input_file) if options.metadata else {}
            with open_input(input_file) as source:
                muxer_options = (
                    select_muxer_options(container_format, source) if options.metadata else {}
                )
                with av.open(
                    output_file, "w", container_format, container_options=muxer_options
                ) as output:
                    report = _transcode_streams(source, output, editor, options)
        except (av.FFmpegError, ValueError) as error:
            reason = getattr(error, "strerror", None) or error
            raise PhotoError(f"cannot edit the video {str(input_path)!r}: {reason}") from error
        report.losses.extend(append_unparsed_tags(output_file, container_format, unparsed_tags))
    return report


def _transcode_streams(
    source: InputContainer, output: OutputContainer, editor: Editor, options: VideoOptions
) -> VideoReport:
    video = select_video_stream(source)
    check_size((video.cctx.height, video.cctx.width), options.max_pixels, "the video")
    other_packets: deque[av.Packet[Any]] = deque()
    frames = read_frames(source, video, other_packets)
    if (first_frame := next(frames, None)) is None:
        raise ValueError("it has no frames")
    converter = FrameConverter(first_frame)
    encoder, losses = add_video_stream(output, video, first_frame, converter, options.metadata)
    losses += copy_stream_metadata(video, encoder, options.metadata)
    copier = StreamCopier(video, output, options.metadata)
    losses += copier.losses
    if options.metadata:
        losses += copy_container_metadata(source, output)

    shape = converter.height, converter.width
    display_shape = converter.height, round(converter.width * float(video.sample_aspect_ratio or 1))
    if converter.is_transposed:
        shape, display_shape = shape[::-1], display_shape[::-1]
    mask, protected_mask = (
        None
        if source is None
        else _read_frame_mask(source, shape, display_shape, options.max_pixels)
        for source in (options.mask, options.keep)
    )
    propagator = EditPropagator(editor, mask, protected_mask, converter.rgb_space)

    statuses = []
    for frame in options.track_progress(chain([first_frame], frames), video.frames):
        pixels = converter.convert_to_rgb(frame)
        result = propagator.edit_frame(pixels)
        statuses.append(result.status)
        output.mux(encoder.encode(converter.create_output_frame(frame, pixels, result.pixels)))
        while other_packets:
            copier.copy_packet(other_packets.popleft())
    output.mux(encoder.encode())
    for packet in other_packets:
        copier.copy_packet(packet)
    return VideoReport(statuses, losses)


def _read_frame_mask(
    source: MaskSource, shape: Shape, display_shape: Shape, max_pixels: int
) -> CoverageMask:
    """Read a mask at `shape`. With non-square pixels, an image may have the displayed shape."""
    if display_shape != shape and not isinstance(source, tuple | list):
        mask_shape = read_photo(source, max_pixels).shape
        if has_same_aspect_ratio(mask_shape, display_shape):
            return resize(read_mask(source, mask_shape, max_pixels), shape)
    return read_mask(source, shape, max_pixels)
