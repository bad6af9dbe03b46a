import time

import pytest

from recsal.utils import parallel_map
from recsal.utils.parallel_map import iterate_batches, map_with_prefetch


def yield_then_raise(item_count):
    yield from range(item_count)
    raise OSError("source failed")


@pytest.mark.parametrize("item_count", [0, 1, 4, 9])
@pytest.mark.parametrize("batch_length", [1, 4, 64])
def test_source_error_follows_all_earlier_results(item_count, batch_length):
    batches = iterate_batches(yield_then_raise(item_count), batch_length, 100, lambda _: 0)
    results = []
    with pytest.raises(OSError, match="source failed"):
        for batch in map_with_prefetch(list, batches, 3):
            results += batch
    assert results == list(range(item_count))


def test_iterate_batches_limits_length_and_bytes(monkeypatch):
    monkeypatch.setattr(parallel_map, "MAX_BATCH_DELAY_S", 60)
    batches = iterate_batches([1, 1, 1, 9, 9, 1], 3, 10, int)
    assert list(batches) == [[1, 1, 1], [9, 9], [1]]


def test_slow_source_gets_each_result_before_next_read(monkeypatch):
    monkeypatch.setattr(parallel_map, "RESULT_WAIT_FRACTION", 100)  # for a loaded machine
    events = []

    def read_slowly():
        for index in range(3):
            time.sleep(0.04)
            events.append(f"read {index}")
            yield index

    def process_batch(batch):
        time.sleep(0.002)
        return batch

    for batch in map_with_prefetch(process_batch, iterate_batches(read_slowly(), 64, 9, int), 4):
        events.append(batch)
    assert events == ["read 0", [0], "read 1", [1], "read 2", [2]]
