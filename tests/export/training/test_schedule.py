import pytest

from recsal_export.training.schedule import Schedule


def test_schedule_without_time_limit_follows_the_steps():
    schedule = Schedule(1000, None, elapsed_seconds=1e6)
    scales = [schedule.compute_learning_rate_scale(step) for step in (2, 500, 1000)]
    assert scales == pytest.approx([0.1, 0.5, 0])
    assert not schedule.is_finished(999) and schedule.is_finished(1000)


def test_schedule_with_time_limit_follows_the_larger_progress():
    schedule = Schedule(1000, max_seconds=2e6, elapsed_seconds=1e6)
    scales = [schedule.compute_learning_rate_scale(step) for step in (2, 1000)]
    assert scales == pytest.approx([0.5, 0], abs=1e-3)
    assert not schedule.is_finished(2)
    assert Schedule(1000, max_seconds=10, elapsed_seconds=10).is_finished(2)
