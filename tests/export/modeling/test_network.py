import pytest
import torch

from recsal_export.modeling.network import RecSal
from recsal_export.training.losses import compute_recsal_loss
from recsal_export.training.presets import PRESETS, override_architecture


@pytest.mark.parametrize(
    ("head", "supervision", "sequence_length"),
    [
        ("base", "spatial", 0),
        ("incremental", "spatial", 2),
        ("non-incremental", "spatial", 3),
        ("incremental", "temporal", 4),
        ("non-incremental", "temporal", 5),
    ],
)
def test_network_has_a_gradient_for_every_weight(head, supervision, sequence_length):
    architecture = override_architecture(
        PRESETS["fast"].architecture, head=head, supervision=supervision
    )
    network = RecSal(architecture)
    prediction = network(torch.rand(2, 3, 64, 96))
    assert prediction.maps.shape == (2, 4, 8, 12)
    assert prediction.sequence.shape[1] == sequence_length
    targets = torch.rand(2, 2 + architecture.step_count, 16, 24)
    compute_recsal_loss(prediction, targets, 1).backward()
    assert all(weight.grad.any() for weight in network.parameters() if weight.ndim > 1)


def test_paper_preset_has_the_published_parameter_count():
    with torch.device("meta"):
        network = RecSal(PRESETS["paper"].architecture)
    parameter_count = sum(weight.numel() for weight in network.parameters())
    assert parameter_count == pytest.approx(15.56e6, rel=0.01)
