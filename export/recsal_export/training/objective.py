"""The training objective: RecSal's loss plus the distillation feature loss.

Attribute names of the modules here are keys in checkpoints.
"""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from recsal_export.data.batches import Batch
from recsal_export.modeling.network import RecSal
from recsal_export.modeling.precision import create_autocast
from recsal_export.training.config import Hyperparameters
from recsal_export.training.losses import compute_recsal_loss


class FeatureRegressor(nn.Module):
    """Regresses a teacher's features from the two deepest feature maps. Used only in training."""

    def __init__(self, encoder_channels: list[int], teacher_channel_count: int) -> None:
        super().__init__()
        # Batch norm, because an encoder's feature maps may differ in scale by a factor of 100.
        self.readers = nn.ModuleList(
            nn.Sequential(
                nn.BatchNorm2d(count, affine=False), nn.Conv2d(count, teacher_channel_count, 1)
            )
            for count in encoder_channels[-2:]
        )
        for parameter in self.parameters():
            nn.init.zeros_(parameter)

    def forward(self, feature_maps: list[Tensor], teacher_features: Tensor) -> Tensor:
        """Return the mean squared error of the regression."""
        shallow, deep = (
            F.interpolate(regressor(features), teacher_features.shape[2:], mode="bilinear")
            for regressor, features in zip(self.readers, feature_maps[-2:], strict=True)
        )
        return F.mse_loss((shallow + deep).float(), teacher_features)


class Objective(nn.Module):
    def __init__(
        self, network: RecSal, hyperparameters: Hyperparameters, teacher_channel_count: int
    ) -> None:
        super().__init__()
        self.network, self.hyperparameters = network, hyperparameters
        self.hint_reader = None
        if teacher_channel_count:
            self.hint_reader = FeatureRegressor(network.encoder.channels, teacher_channel_count)

    def forward(self, batch: Batch, device: torch.device) -> Tensor:
        network, hyperparameters = self.network, self.hyperparameters
        feature_maps = [x.to(device) for x in batch.inputs]
        with create_autocast(device):
            if not network.architecture.frozen_encoder:
                feature_maps = network.encode(feature_maps[0])
            elif not torch.is_autocast_enabled(device.type):
                feature_maps = [x.float() for x in feature_maps]
            prediction = network.decode(
                [F.dropout2d(x, hyperparameters.dropout) for x in feature_maps]
            )
            feature_loss = torch.zeros((), device=device)
            if self.hint_reader is not None and batch.teacher_features is not None:
                error = self.hint_reader(feature_maps, batch.teacher_features.to(device))
                feature_loss = hyperparameters.feature_loss_weight * error
        return feature_loss + compute_recsal_loss(
            prediction,
            batch.targets.to(device),
            hyperparameters.auxiliary_loss_weight,
            hyperparameters.density_loss_weight,
        )
