"""The names and locations of serialized TensorRT engines."""

import hashlib
import warnings
from collections import namedtuple
from collections.abc import Iterator
from pathlib import Path

from recsal.backends.config import BackendConfig, get_cache_directory
from recsal.backends.graph import GraphSpec
from recsal.utils.atomic_write import atomic_write

HASH_HEX_DIGIT_COUNT = 20
# Its repr is hashed into file names: changing these names would invalidate stored engines.
_StoredProfile = namedtuple("Profile", ["least", "usual", "most"])  # type: ignore[name-match]


def compute_engine_filename(
    spec: GraphSpec,
    precision: str,
    checksums: dict[str, int],
    tensorrt_version: str,
    gpu: tuple[str, tuple[int, int]],
) -> str:
    """Return a name that depends on every argument. `gpu` is a name and a compute capability."""
    profiles = tuple(_StoredProfile(*profile) for profile in spec.profiles)
    key = repr(checksums), spec.path.name, precision, profiles, tensorrt_version, gpu
    digest = hashlib.sha256(repr(key).encode()).hexdigest()[:HASH_HEX_DIGIT_COUNT]
    return f"{spec.path.stem}-{digest}.engine"


def read_stored_engines(filename: str, spec: GraphSpec, config: BackendConfig) -> Iterator[bytes]:
    """Yield the engine in the model directory, then the one in the cache, where they exist."""
    if (path := spec.path.with_name(filename)).is_file():
        yield path.read_bytes()
    # Resolved only now: a container may have no home directory.
    if (path := _get_cache_path(filename, config)).is_file():
        yield path.read_bytes()


def cache_engine(engine: bytes, filename: str, config: BackendConfig) -> None:
    """Write `engine` to the cache, or warn if the cache is not writable."""
    path = _get_cache_path(filename, config)
    try:
        write_engine(engine, path)
    except OSError as error:
        warnings.warn(
            f"cannot write the engine to {path.parent} ({error.strerror}), so each process will "
            "build it again: set cache_dir, or run `recsal-export engine`",
            stacklevel=1,
        )


def write_engine(engine: bytes, path: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with atomic_write(path, overwrite=True) as file:
        file.write(engine)


def _get_cache_path(filename: str, config: BackendConfig) -> Path:
    return get_cache_directory(config.cache_dir) / "engines" / filename
