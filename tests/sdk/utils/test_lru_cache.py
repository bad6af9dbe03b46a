from recsal.utils.lru_cache import insert_entry


def test_insert_entry_evicts_least_recently_used_from_copy():
    original = {"a": 1, "b": 2}
    updated = insert_entry(insert_entry(original, "a", 1, 2), "c", 3, 2)
    assert updated == {"a": 1, "c": 3} and original == {"a": 1, "b": 2}
