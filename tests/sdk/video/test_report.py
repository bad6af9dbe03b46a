from recsal.video.report import FrameStatus, VideoReport


def test_describe_frames_merges_consecutive_indices():
    statuses = [FrameStatus.ESCAPED if flag == "x" else FrameStatus.EDITED for flag in "x.xxx..x"]
    report = VideoReport(statuses, [])
    assert report.describe_frames(FrameStatus.ESCAPED).startswith("frames 0, 2-4, 7: ")
    assert report.describe_frames(FrameStatus.OCCLUDED) is None
