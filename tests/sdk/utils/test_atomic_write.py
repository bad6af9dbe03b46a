import errno
import os
import stat
from pathlib import Path

import pytest

from recsal.utils.atomic_write import atomic_write


@pytest.fixture(params=["hard links", "no hard links"])
def path(request, tmp_path, monkeypatch):
    def reject_link(*_, **__):
        raise PermissionError(errno.EPERM, "as on FAT")

    if request.param == "no hard links":
        monkeypatch.delattr(os, "O_TMPFILE", raising=False)
        monkeypatch.setattr(Path, "hardlink_to", reject_link)
    return tmp_path / "output"


def test_atomic_write_creates_only_the_file(path):
    with atomic_write(path, overwrite=False) as file:
        file.write(b"new")
        assert not path.exists()
    assert path.read_bytes() == b"new"
    assert list(path.parent.iterdir()) == [path]


def test_atomic_write_keeps_file_created_concurrently(path):
    with pytest.raises(FileExistsError), atomic_write(path, overwrite=False) as file:
        file.write(b"new")
        path.write_bytes(b"concurrent")
    assert path.read_bytes() == b"concurrent"
    assert list(path.parent.iterdir()) == [path]


def test_atomic_write_keeps_permissions_of_replaced_file(path):
    path.touch(0o600)
    with atomic_write(path, overwrite=True) as file:
        file.write(b"new")
    assert (path.read_bytes(), stat.S_IMODE(path.stat().st_mode)) == (b"new", 0o600)
