"""Makes the tests' PyTorch reference kernels importable by the benchmarks."""

import sys
from pathlib import Path

sys.path.append(str(Path(__file__).parents[2] / "tests"))
from support import reference_kernels

__all__ = ["reference_kernels"]
