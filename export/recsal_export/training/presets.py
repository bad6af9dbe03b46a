"""Named architectures, each with its hyperparameters."""

from dataclasses import dataclass, replace
from typing import Any

from recsal_export.modeling.architecture import Architecture
from recsal_export.training.config import Hyperparameters


@dataclass(frozen=True)
class Preset:
    architecture: Architecture
    hyperparameters: Hyperparameters


PRESETS = {
    "fast": Preset(
        Architecture("mobilenetv4", (288, 384), 8, (16, 16, 16, 32, 64), 16),
        Hyperparameters(
            epochs=14,
            batch_size=16,
            learning_rate=3e-3,
            encoder_learning_rate_scale=0.4,
            freeze_stem_and_depthwise=True,
        ),
    ),
    "accurate": Preset(
        Architecture("dinov2", (336, 448), 7, (64,) * 5, 32, frozen_encoder=True),
        Hyperparameters(epochs=5, batch_size=8, learning_rate=2e-3, weight_decay=0.3, dropout=0.2),
    ),
    "paper": Preset(
        Architecture("densenet121", (480, 640), 1, (64, 128, 256, 512, 896), 32),
        Hyperparameters(
            epochs=10,
            batch_size=35,
            learning_rate=1e-3,
            optimizer="sgd",
            weight_decay=0.0,
            auxiliary_loss_weight=0.01,
            augment=False,
            salicon_first=True,
        ),
    ),
}
FINE_TUNING_HYPERPARAMETERS = Hyperparameters(
    epochs=5,
    batch_size=16,
    learning_rate=3e-4,
    encoder_learning_rate_scale=0.25,
    freeze_stem_and_depthwise=True,
)
SUPERVISION_STEP_COUNTS = {"spatial": 3, "temporal": 5}


def override_architecture(architecture: Architecture, **overrides: Any) -> Architecture:
    """Apply `overrides`, and update the fields that depend on the encoder and the supervision."""
    encoder = overrides.get("encoder", architecture.encoder)
    if (encoder == "dinov2") != (architecture.encoder == "dinov2"):
        defaults = PRESETS["accurate" if encoder == "dinov2" else "fast"].architecture
        overrides = {
            "size": defaults.size,
            "stride": defaults.stride,
            "frozen_encoder": defaults.frozen_encoder,
        } | overrides
    overridden = replace(architecture, **overrides)
    return replace(overridden, step_count=SUPERVISION_STEP_COUNTS[overridden.supervision])
