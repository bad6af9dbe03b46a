"""A least-recently-used cache that is replaced instead of mutated, so that it needs no lock."""


def insert_entry[Key, Value](
    cache: dict[Key, Value], key: Key, value: Value, max_size: int
) -> dict[Key, Value]:
    """Return a copy of `cache` whose newest entry is `key`, limited to `max_size` entries."""
    other_entries = [entry for entry in cache.items() if entry[0] != key]
    return dict([*other_entries, (key, value)][-max_size:])
