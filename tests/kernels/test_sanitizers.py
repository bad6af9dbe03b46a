import os
import subprocess
import sys
import sysconfig
from pathlib import Path

import pybind11
import pytest

TEST_DIRECTORY = Path(__file__).parent
KERNEL_DIRECTORY = TEST_DIRECTORY.parents[1] / "kernels"


@pytest.mark.skipif(sys.platform != "linux", reason="requires LD_PRELOAD and GCC's libasan")
def test_kernels_pass_asan_and_ubsan(tmp_path):
    flags = ["-O0", "-std=c++17", "-shared", "-fPIC", "-DRECSAL_CUDA=0"]
    flags += ["-fsanitize=address,undefined,float-cast-overflow", "-fno-sanitize-recover=all"]
    flags += [
        f"-I{pybind11.get_include()}",
        f"-I{sysconfig.get_path('include')}",
        f"-I{KERNEL_DIRECTORY}",
    ]
    sources = sorted(KERNEL_DIRECTORY.glob("*/*.cpp"))
    subprocess.run(["g++", *flags, *sources, "-o", tmp_path / "_kernels.so"], check=True)
    preloaded = [
        subprocess.check_output(["g++", f"-print-file-name={name}"], text=True).strip()
        for name in ("libasan.so", "libstdc++.so")
    ]
    # CPython does not free all memory at exit, so leak detection is disabled.
    variables = {"LD_PRELOAD": " ".join(preloaded), "ASAN_OPTIONS": "detect_leaks=0"}
    command = [sys.executable, TEST_DIRECTORY / "sanitizer_driver.py", tmp_path]
    result = subprocess.run(command, env=os.environ | variables, capture_output=True, text=True)
    assert (result.returncode, result.stderr) == (0, "")
