"""`recsal reduce` and `recsal emphasize` on a video file."""

from dataclasses import replace
from functools import partial

from recsal.apps.jobs import Job, run_edit
from recsal.apps.options import EditOptions, OutputOptions
from recsal.apps.progress import track_progress
from recsal.array_types import CoverageMask
from recsal.editing.result import Edit
from recsal.errors import PhotoError, RecsalError
from recsal.networks.saliency_model import Model
from recsal.photo import Photo
from recsal.photo.encoding import warn_about_losses
from recsal.video.report import FrameStatus
from recsal.video.transcoding import VideoOptions, transcode_video


def edit_video(job: Job, options: EditOptions, output_options: OutputOptions, model: Model) -> None:
    """Write the edited video and print its report.

    Raises:
        RecsalError: After writing, if the object escaped the edit or the mask changed no frame.
    """
    if output_options.quality:
        raise PhotoError("--quality applies to photos only; a video has a fixed quality")

    def edit_keyframe(
        photo: Photo, mask: CoverageMask | None, keep: CoverageMask | None, operator: str | None
    ) -> Edit:
        return run_edit(
            photo, mask, keep, replace(options, operator=operator or options.operator), model
        )

    video_options = VideoOptions(
        mask=job.mask,
        keep=options.keep,
        max_pixels=options.max_pixels,
        metadata=output_options.metadata,
        overwrite=output_options.overwrite,
        track_progress=partial(track_progress, unit="frame"),
    )
    report = transcode_video(job.photo, job.output, edit_keyframe, video_options)
    warn_about_losses(report.losses)
    edited_count = report.frame_statuses.count(FrameStatus.EDITED)
    print(f"{edited_count} of {len(report.frame_statuses)} frames were edited.")
    for status in FrameStatus:
        if status is not FrameStatus.EDITED and (description := report.describe_frames(status)):
            print(description)
    failure = report.describe_frames(FrameStatus.ESCAPED) or report.describe_frames(
        FrameStatus.LOST
    )
    if job.mask is not None and not edited_count:
        failure = failure or "no frame was edited"
    if failure:
        raise RecsalError(f"{str(job.output)!r} was written, but the edit failed: {failure}")
