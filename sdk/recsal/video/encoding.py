"""The output containers, and the configuration of the video encoder."""

import os
import struct
from fractions import Fraction

from av import VideoFrame, VideoStream
from av.codec.context import Flags
from av.container import OutputContainer

from recsal.video.frame_conversion import FrameConverter

CONTAINER_FORMATS = {
    ".mp4": "mp4",
    ".m4v": "mp4",
    ".mov": "mov",
    ".mkv": "matroska",
    ".webm": "webm",
}
ENCODER_OPTIONS = {
    "libx264": {"crf": "16", "preset": "fast"},
    "libx265": {
        "crf": "16",
        "preset": "fast",
        "dolbyvision": "0",
        "x265-params": "log-level=error",
    },
    "libvpx-vp9": {"crf": "20", "b": "0"},
    "libsvtav1": {"crf": "20", "preset": "8", "dolbyvision": "0"},
}
CAPTION_ENCODERS = {"libx264", "libx265"}
MAX_BIT_DEPTH = 10
# Side data of a frame or a stream that the encoders do not write, by FFmpeg's type name.
UNSUPPORTED_SIDE_DATA = {
    "ambient_viewing_environment": "the ambient viewing environment",
    "dovi_conf": "Dolby Vision metadata",
    "dovi_metadata": "Dolby Vision metadata",
    "dynamic_hdr_plus": "HDR10+ metadata",
    "dynamic_hdr_vivid": "HDR Vivid metadata",
    "frame_cropping": "the container's crop",
    "icc_profile": "the ICC profile",
    "spherical": "the spherical projection",
    "stereo3d": "the stereo layout",
}


def add_video_stream(
    output: OutputContainer,
    source: VideoStream,
    first_frame: VideoFrame,
    converter: FrameConverter,
    keep_metadata: bool,
) -> tuple[VideoStream, list[str]]:
    """Add an encoder with the geometry, timing and color of `source`. Return it and its losses."""
    side_data = {data.type.name.lower(): bytes(data) for data in first_frame.side_data.values()}
    is_high_range = converter.bit_depth > 8 or "mastering_display_metadata" in side_data
    if output.format.name == "webm":
        codec = "libsvtav1" if is_high_range else "libvpx-vp9"
    else:
        codec = "libx265" if is_high_range else "libx264"
    options = ENCODER_OPTIONS[codec].copy()
    if codec in CAPTION_ENCODERS:
        options["a53cc"] = str(int(keep_metadata))
    if codec == "libx265":
        options["x265-params"] += "".join(
            f":{item}" for item in _format_hdr_parameters(side_data, codec)
        )
    elif codec == "libsvtav1":
        options["svtav1-params"] = ":".join(_format_hdr_parameters(side_data, codec))
        os.environ.setdefault("SVT_LOG", "1")  # errors only; the library has no option for this

    stream = output.add_stream(codec, source.guessed_rate, options)
    assert isinstance(stream, VideoStream)
    context = stream.cctx
    context.width, context.height = converter.width, converter.height
    context.pix_fmt = converter.pixel_format
    stream.time_base = context.time_base = source.time_base
    context.colorspace, context.color_range = converter.colorspace, converter.color_range
    context.color_primaries, context.color_trc = first_frame.color_primaries, first_frame.color_trc
    context.chroma_sample_location = first_frame.chroma_location
    if source.sample_aspect_ratio:
        context.sample_aspect_ratio = source.sample_aspect_ratio
    if converter.display_matrix:
        stream.set_display_matrix(converter.display_matrix)
    if codec == "libx265" and output.format.name != "matroska":
        context.codec_tag = "hvc1"  # Apple's players reject the default, hev1

    side_data_names = {*side_data, *source.cctx.coded_side_data}
    losses = sorted(
        {UNSUPPORTED_SIDE_DATA[name] for name in side_data_names & {*UNSUPPORTED_SIDE_DATA}}
    )
    if first_frame.interlaced_frame and codec == "libx264":
        context.flags |= Flags.interlaced_dct
        context.field_order = source.cctx.field_order
    elif first_frame.interlaced_frame:
        losses.append("the interlacing flag")
    if "a53_cc" in side_data and not (keep_metadata and codec in CAPTION_ENCODERS):
        losses.append("closed captions")
    if converter.bit_depth > MAX_BIT_DEPTH:
        losses.append(f"{converter.bit_depth}-bit precision (the output has {MAX_BIT_DEPTH} bits)")
    has_alpha = any(component.is_alpha for component in first_frame.format.components)
    if has_alpha or "alpha_mode" in map(str.lower, source.metadata):
        losses.append("the alpha channel")
    return stream, losses


def _format_hdr_parameters(side_data: dict[str, bytes], codec: str) -> list[str]:
    """Return the static HDR metadata as `codec` parameters. x265 takes scaled integers."""
    is_x265, parameters = codec == "libx265", []
    if data := side_data.get("mastering_display_metadata"):
        # AVMasteringDisplayMetadata: (x, y) of R, G, B and white, then minimum and maximum cd/m2.
        fractions = struct.iter_unpack("ii", data[:80])
        *chromaticities, low, high = (Fraction(top, bottom or 1) for top, bottom in fractions)
        values = [
            round(value * scale) if is_x265 else f"{float(value):.5f}"
            for group, scale in ((chromaticities, 50_000), ((high, low), 10_000))
            for value in group
        ]
        name = "master-display" if is_x265 else "mastering-display"
        layout = "G({2},{3})B({4},{5})R({0},{1})WP({6},{7})L({8},{9})"
        parameters.append(f"{name}={layout.format(*values)}")
    if data := side_data.get("content_light_level"):
        max_content, max_average = struct.unpack_from("II", data)
        parameters.append(
            f"{'max-cll' if is_x265 else 'content-light'}={max_content},{max_average}"
        )
    return parameters
