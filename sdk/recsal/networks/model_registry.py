"""The directories that the model names "fast" and "accurate" stand for."""

import os
import shlex
from dataclasses import dataclass
from pathlib import Path

from recsal.backends.config import get_cache_directory
from recsal.errors import ModelError
from recsal.networks import model_card, segmenter_card

BUNDLED_MODELS_DIRECTORY = Path(__file__).parents[1] / "models"


@dataclass(frozen=True)
class ModelFamily:
    """A bundled "fast" model, and an "accurate" one that `build_command` writes to the cache."""

    kind: str
    card_file_name: str
    fast_directory: Path
    accurate_directory_name: str
    build_command: str

    def resolve_directory(
        self, name: str | os.PathLike[str], cache_dir: str | os.PathLike[str] | None
    ) -> Path:
        """Return the directory of `name`. Raise `ModelError` if "accurate" is not built."""
        if name == "fast":
            return self.fast_directory
        if name != "accurate":
            return Path(name).absolute()
        directory = get_cache_directory(cache_dir) / self.accurate_directory_name
        if not (directory / self.card_file_name).exists():
            output_option = "" if cache_dir is None else f" -o {shlex.quote(str(directory))}"
            raise ModelError(
                f"the {self.kind} 'accurate' is not built yet: install recsal[train] and run "
                f"`{self.build_command}{output_option}`"
            )
        return directory


PREDICTORS = ModelFamily(
    kind="model",
    card_file_name=model_card.CARD_FILE_NAME,
    fast_directory=BUNDLED_MODELS_DIRECTORY / "fast",
    accurate_directory_name="accurate",
    build_command="recsal-export onnx accurate",
)
SEGMENTERS = ModelFamily(
    kind="segmenter",
    card_file_name=segmenter_card.CARD_FILE_NAME,
    fast_directory=BUNDLED_MODELS_DIRECTORY / "segmenter",
    accurate_directory_name="accurate-segmenter",
    build_command="recsal-export sam2",
)
