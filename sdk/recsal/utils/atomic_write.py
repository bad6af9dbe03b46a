"""Atomic file writes: a reader sees the complete file or none."""

import errno
import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from recsal.errors import RecsalError


@contextmanager
def atomic_write(path: Path, *, overwrite: bool) -> Iterator[BinaryIO]:
    """Yield a temporary file that is renamed to `path` when the block exits without an error.

    Raises:
        FileExistsError: `overwrite` is false and `path` exists, on entry or on exit.
    """
    if not overwrite and path.exists():
        raise FileExistsError(errno.EEXIST, os.strerror(errno.EEXIST), str(path))
    path = path.resolve()
    temporary_path = path.with_name(f".recsal-{secrets.token_hex(8)}.tmp")
    anonymous_file = _open_anonymous_file(path.parent)
    try:
        with anonymous_file or temporary_path.open("xb") as file:
            open_path = Path(f"/proc/self/fd/{file.fileno()}") if anonymous_file else temporary_path
            copy_permissions(path, open_path)
            yield file
            file.flush()
            os.fsync(file.fileno())
            if anonymous_file:
                # Passing a directory descriptor selects linkat(), which follows the /proc link.
                os.link(open_path, temporary_path, src_dir_fd=file.fileno(), follow_symlinks=True)
        publish_file(temporary_path, path, overwrite=overwrite)
    finally:
        temporary_path.unlink(missing_ok=True)


def publish_file(source: Path, destination: Path, *, overwrite: bool) -> None:
    """Rename `source` to `destination` on the same file system.

    Raises:
        FileExistsError: `overwrite` is false and `destination` exists. The check is atomic.
    """
    if overwrite:
        source.replace(destination)
        return
    try:
        destination.hardlink_to(source)
    except FileExistsError:
        raise
    except OSError:  # FAT, exFAT and some network file systems have no hard links
        destination.touch(exist_ok=False)
        try:
            source.replace(destination)
        except OSError:
            destination.unlink()
            raise
    else:
        source.unlink()


def copy_permissions(existing: Path, replacement: Path) -> None:
    """Give `replacement` the mode of `existing`, if that exists: a private file stays private."""
    if existing.exists():
        shutil.copymode(existing, replacement)


def _open_anonymous_file(directory: Path) -> BinaryIO | None:
    """Open an O_TMPFILE file, which even SIGKILL does not leave behind. None if unsupported."""
    with suppress(AttributeError, OSError):
        if Path("/proc/self/fd").is_dir():
            return os.fdopen(os.open(directory, os.O_TMPFILE | os.O_WRONLY, 0o666), "wb")
    return None


@contextmanager
def translate_write_errors(
    path: str | os.PathLike[str], error_type: type[RecsalError]
) -> Iterator[None]:
    """Re-raise an `OSError` from writing `path` as `error_type`."""
    try:
        yield
    except FileExistsError as error:
        message = f"{os.fspath(path)!r} exists; pass overwrite=True to replace it"
        raise error_type(message) from error
    except OSError as error:
        raise error_type(f"cannot write {os.fspath(path)!r}: {error.strerror or error}") from error
