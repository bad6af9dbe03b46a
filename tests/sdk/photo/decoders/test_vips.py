import os
import subprocess
import sys

from support.photo_files import PIXELS, create_file


def test_webp_is_decoded_without_temporary_file(tmp_path):
    """libvips reads its threshold for decoding to disk once per process."""
    script = "import sys, recsal.photo as p; print(p.read_photo(sys.stdin.buffer).pixels.shape)"
    environment = os.environ | {"VIPS_DISC_THRESHOLD": "1k", "TMPDIR": str(tmp_path / "missing")}
    output = subprocess.check_output(
        [sys.executable, "-c", script], input=create_file("WEBP"), env=environment
    )
    assert output.decode().strip() == str(PIXELS.shape)
