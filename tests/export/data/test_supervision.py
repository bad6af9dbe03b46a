from dataclasses import replace

import numpy as np
import pytest

from recsal_export.data.supervision import create_target_maps, group_by_position
from recsal_export.datasets.recording import Recording
from recsal_export.training.presets import PRESETS


def test_group_by_position_sorts_clusters_by_size():
    centers = np.repeat([[10, 10], [200, 40], [90, 150]], [8, 30, 15], 0)
    groups = group_by_position(centers + np.random.default_rng(0).normal(0, 3, centers.shape), 3)
    assert [len(group) for group in groups] == [30, 15, 8]


@pytest.mark.parametrize(
    ("head", "expected_counts"), [("non-incremental", [2, 1, 0]), ("incremental", [2, 3, 3])]
)
def test_temporal_targets_are_per_step_or_cumulative(tmp_path, head, expected_counts):
    architecture = replace(PRESETS["fast"].architecture, supervision="temporal", head=head)
    recording = Recording(tmp_path, [np.array([[10, 12], [30, 20.5]]), np.array([[40, 5]])])
    targets = create_target_maps(recording, (48, 64), (12, 16), architecture)
    assert targets[2:].sum((1, 2)).tolist() == expected_counts
