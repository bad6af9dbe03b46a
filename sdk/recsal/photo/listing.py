"""Listing the photos in a directory, and looking one up by a name that a user typed."""

import unicodedata
from collections import defaultdict
from pathlib import Path, PurePosixPath

from recsal.photo.encoding import FORMATS

EXTENSIONS = {*FORMATS, "gif"}


def is_photo(path: Path) -> bool:
    """Hidden files, such as macOS's `._photo.jpg`, are not photos."""
    return path.suffix[1:].lower() in EXTENSIONS and not path.name.startswith(".")


def list_photos(directory: Path) -> list[Path]:
    """Return the photos at any depth, except those in hidden directories, sorted."""
    return sorted(
        path
        for path in directory.rglob("*")
        if is_photo(path)
        and not any(part.startswith(".") for part in path.relative_to(directory).parts)
        and not path.is_dir()
    )


def normalize_name(name: str) -> str:
    """Return a key that is equal for names that any common file system treats as equal."""
    return unicodedata.normalize("NFC", name).replace("\\", "/").removeprefix("./").casefold()


class PhotoIndex:
    """The photos in `directory`, by relative path and by file name."""

    def __init__(self, directory: Path) -> None:
        self.directory = directory
        self._paths_by_key: dict[str, set[Path]] = defaultdict(set)
        for path in list_photos(directory):
            relative_path = path.relative_to(directory)
            for name in (
                "/" + relative_path.as_posix(),
                "/" + relative_path.with_suffix("").as_posix(),
                path.name,
                path.stem,
            ):
                self._paths_by_key[normalize_name(name)].add(path)

    def find_by_name(self, name: str) -> Path:
        """Look up a relative path or a file name, with or without its extension."""
        return self._find_unique(name, "/" + normalize_name(name), name)

    def find_by_relative_path(self, name: str) -> Path:
        """Look up a relative path, or else the same path with any other extension."""
        return self._find_unique(name, "/" + name, f"/{PurePosixPath(name).with_suffix('')}")

    def _find_unique(self, name: str, *keys: str) -> Path:
        """Raise ValueError unless the first of `keys` that has a match has exactly one."""
        matches = (self._paths_by_key.get(normalize_name(key)) for key in keys)
        paths = next(filter(None, matches), set())
        if len(paths) != 1:
            raise ValueError(f"{len(paths) or 'no'} images in {self.directory} are named {name!r}")
        return next(iter(paths))
