"""The optimizer and the divergence check of every training loop."""

import torch
from torch import nn

from recsal.errors import RecsalError
from recsal_export.training.config import Hyperparameters

SGD_MOMENTUM = 0.9


def create_optimizer(
    module: nn.Module, hyperparameters: Hyperparameters, encoder_prefixes: tuple[str, ...]
) -> torch.optim.Optimizer:
    """Parameters whose names start with one of `encoder_prefixes` get the encoder's rate."""
    groups: dict[tuple[float, float], list[nn.Parameter]] = {}
    for name, parameter in module.named_parameters():
        if parameter.requires_grad:
            learning_rate = hyperparameters.learning_rate
            if name.startswith(encoder_prefixes):
                learning_rate *= hyperparameters.encoder_learning_rate_scale
            is_decayed = name.endswith("weight") and parameter.ndim > 1
            weight_decay = hyperparameters.weight_decay if is_decayed else 0.0
            groups.setdefault((learning_rate, weight_decay), []).append(parameter)
    parameter_groups = [
        {"params": parameters, "lr": learning_rate, "weight_decay": weight_decay}
        for (learning_rate, weight_decay), parameters in groups.items()
    ]
    if hyperparameters.optimizer == "sgd":
        return torch.optim.SGD(parameter_groups, momentum=SGD_MOMENTUM)
    return torch.optim.AdamW(parameter_groups, fused=True)


def check_weights(module: nn.Module, hyperparameters: Hyperparameters, step_count: int) -> None:
    if not all(weight.half().isfinite().all() for weight in module.parameters()):
        raise RecsalError(
            f"training diverged by step {step_count}: a weight is not finite in FP16. "
            f"Lower --learning-rate, which is {hyperparameters.learning_rate}"
        )
