"""The description of a batch."""

import glob
from dataclasses import dataclass
from pathlib import Path

from recsal.apps.options import EditOptions, MaskArgument, ModelOptions, OutputOptions, TaskOptions


@dataclass(frozen=True)
class BatchRequest:
    """One invocation of `recsal predict`, `crop`, `reduce` or `emphasize`."""

    inputs: tuple[Path, ...]  # files, directories and glob patterns
    mask: MaskArgument | None  # may be a directory with one mask for each photo
    output: Path
    task: TaskOptions
    output_options: OutputOptions
    model_options: ModelOptions
    ray_address: str | None = None

    @property
    def mask_paths(self) -> list[Path]:
        """The files and directories given as `--mask` and `--keep`."""
        keep = self.task.keep if isinstance(self.task, EditOptions) else None
        return [path for path in (self.mask, keep) if isinstance(path, Path)]


def is_glob_pattern(path: Path) -> bool:
    return not path.exists() and glob.escape(str(path)) != str(path)
