"""The outcome of a video edit, by frame."""

from enum import Enum
from typing import NamedTuple


class FrameStatus(Enum):
    """Each value completes a sentence that starts with a list of frames."""

    EDITED = "the region was edited"
    ESCAPED = "the object left the edited region and is still visible"
    LOST = "the object was not found in the edited region, and may be visible elsewhere"
    UNCHANGED = "the region is unedited, because no edit improved it"
    OCCLUDED = "something else covers most of the region, and was not edited"
    OTHER_SHOT = "the shot differs and is unedited, so the object may be visible"
    NO_REGION = "no region is in view, or none was detected"


class VideoReport(NamedTuple):
    frame_statuses: list[FrameStatus]
    losses: list[str]  # what the source has and the output lacks

    def describe_frames(self, status: FrameStatus) -> str | None:
        """Return a sentence that lists the zero-based indices of the frames with `status`."""
        ranges: list[list[int]] = []
        for index, frame_status in enumerate(self.frame_statuses):
            if frame_status is not status:
                continue
            if ranges and ranges[-1][1] == index - 1:
                ranges[-1][1] = index
            else:
                ranges.append([index, index])
        if not ranges:
            return None
        indices = ", ".join(
            f"{first}-{last}" if last > first else f"{first}" for first, last in ranges
        )
        noun = "frame" if self.frame_statuses.count(status) == 1 else "frames"
        return f"{noun} {indices}: {status.value}"
