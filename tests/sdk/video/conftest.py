import pytest

import recsal
from recsal.video.transcoding import VideoOptions, transcode_video

from .helpers import MASK_BOX


@pytest.fixture(scope="package")
def edit_cache():
    return {}


@pytest.fixture
def transcode(tmp_path, edit_cache):
    """Return a function that erases the distractor. Equal masks share one optimized edit."""

    def edit_keyframe(photo, mask, keep, operator):
        if (key := (mask.shape, mask.tobytes())) not in edit_cache:
            edit_cache[key] = recsal.reduce_distraction(photo, mask, operator="warp")
        return edit_cache[key]

    def transcode_file(input_path, suffix=None, mask=MASK_BOX, **options):
        output_path = tmp_path / f"output{suffix or input_path.suffix}"
        video_options = VideoOptions(mask=mask, **options)
        return output_path, transcode_video(input_path, output_path, edit_keyframe, video_options)

    return transcode_file
