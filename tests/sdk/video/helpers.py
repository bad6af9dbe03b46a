from fractions import Fraction

import av
import cv2
import numpy as np

import recsal
from support.images import create_grass_image, draw_distractor

SHAPE, CENTER, RADIUS = (120, 160), (50, 40), 12
MASK_BOX = recsal.Box(32, 22, 68, 58)
TIMESTAMPS_MS = [0, 40, 80, 140]  # a variable frame rate, as phones record
CODEC_OPTIONS = {"libx264": {"crf": "10", "preset": "ultrafast"}}


def create_frame(center=CENTER, shape=SHAPE):
    frame = create_grass_image(shape)
    draw_distractor(frame, center, RADIUS)
    return frame


def create_mask(center=CENTER, shape=SHAPE):
    return cv2.circle(np.zeros(shape, np.uint8), center, RADIUS + 5, 255, -1)


def find_red_pixels(frame):
    return frame[..., 0].astype(int) - frame[..., 1] > 100


def write_video(
    path,
    frames=None,
    *,
    codec="libx264",
    options=None,
    pixel_format="yuv420p",
    audio_count=0,
    timestamps_ms=TIMESTAMPS_MS,
    configure=None,
    muxer_options=None,
):
    """Write RGB `frames`. `configure(container, stream)` may return other packets to mux."""
    frames = [create_frame()] * len(timestamps_ms) if frames is None else frames
    with av.open(path, "w", container_options=muxer_options) as container:
        video = container.add_stream(codec, 25, CODEC_OPTIONS.get(codec, {}) | (options or {}))
        video.cctx.height, video.cctx.width = frames[0].shape[:2]
        video.cctx.pix_fmt = pixel_format
        video.time_base = video.cctx.time_base = Fraction(1, 1000)
        tracks = [container.add_stream("aac", 16000, layout="mono") for _ in range(audio_count)]
        packets = list((configure and configure(container, video)) or [])
        for track in tracks:
            samples = np.sin(np.arange(16 * (timestamps_ms[-1] - timestamps_ms[0]), dtype="f4"))
            audio = av.AudioFrame.from_ndarray(samples[None], "fltp", "mono")
            audio.sample_rate, audio.pts = 16000, 16 * timestamps_ms[0]
            packets += [*track.encode(audio), *track.encode()]
        for timestamp, pixels in zip(timestamps_ms, frames, strict=False):
            rgb_format = "rgb24" if pixels.dtype == np.uint8 else "rgb48le"
            frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(pixels), rgb_format)
            frame = frame.reformat(format=pixel_format, dst_colorspace=video.cctx.colorspace)
            frame.pts, frame.time_base = timestamp, video.cctx.time_base
            packets += video.encode(frame)
        container.mux([*packets, *video.encode()])
    return path


def read_frames(path):
    with av.open(path) as container:
        return list(container.decode(video=0))


def read_pixels(path, rgb_format="rgb24"):
    return np.array([frame.to_ndarray(format=rgb_format) for frame in read_frames(path)])


def read_audio_packets(path):
    with av.open(path) as container:
        return [(packet.pts, bytes(packet)) for packet in container.demux(audio=0) if packet.size]
