"""The description of a network, and its JSON form in weights, model cards and run.json."""

from dataclasses import dataclass
from typing import Any, Literal

type Head = Literal["base", "incremental", "non-incremental"]
type Supervision = Literal["spatial", "temporal"]


@dataclass(frozen=True)
class Architecture:
    encoder: str
    size: tuple[int, int]  # the input's height and width for a 4:3 photo
    stride: int  # input pixels per pixel of the output maps
    decoder_widths: tuple[int, ...]  # each decoder's first channel count; upsampling halves it
    width: int  # the channel count of each decoder's output, and of the head
    head: Head = "non-incremental"
    supervision: Supervision = "spatial"
    step_count: int = 3  # of the recurrence: one per supervision map
    frozen_encoder: bool = False  # it is never trained, so it is not stored with the weights


def serialize_architecture(architecture: Architecture) -> dict[str, Any]:
    return {
        "encoder": architecture.encoder,
        "size": architecture.size,
        "stride": architecture.stride,
        "decoder_widths": architecture.decoder_widths,
        "width": architecture.width,
        "head": architecture.head,
        "supervision": architecture.supervision,
        "steps": architecture.step_count,
        "frozen_encoder": architecture.frozen_encoder,
    }


def deserialize_architecture(fields: dict[str, Any]) -> Architecture:
    return Architecture(
        encoder=fields["encoder"],
        size=tuple(fields["size"]),
        stride=fields["stride"],
        decoder_widths=tuple(fields["decoder_widths"]),
        width=fields["width"],
        head=fields["head"],
        supervision=fields["supervision"],
        step_count=fields["steps"],
        frozen_encoder=fields["frozen_encoder"],
    )
