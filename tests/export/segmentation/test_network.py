import pytest
import torch

from recsal.networks.crop_network import MAX_POINT_COUNT
from recsal_export.segmentation.network import rasterize_prompts

CLICK, EXCLUSION, BOX, IS_PROMPTED = 0, 1, 4, 5


def rasterize(points=(), box=(0, 0, 0, 0)):
    padded = [*points, *[(0, 0, 0)] * (MAX_POINT_COUNT - len(points))]
    return rasterize_prompts(torch.tensor([padded]).float(), torch.tensor([box]).float(), 20)[0]


def test_rasterize_prompts_separates_clicks_from_exclusions():
    maps = rasterize([(0.55, -0.45, 1), (-0.75, 0.25, -1)])
    assert (maps[CLICK] > 0.9).nonzero().tolist() == [[5, 15]]
    assert (maps[EXCLUSION] > 0.9).nonzero().tolist() == [[12, 2]]
    assert not maps[BOX].any()
    assert (maps[IS_PROMPTED] == 1).all()


def test_rasterize_prompts_fills_box():
    expected = torch.zeros(20, 20)
    expected[10:18, 5:12] = 1
    maps = rasterize(box=(-0.5, 0, 0.2, 0.8))
    assert maps[BOX] == pytest.approx(expected, abs=1e-5)
    assert (maps[IS_PROMPTED] == 1).all()


def test_rasterize_prompts_ignores_unused_points():
    assert not rasterize([(0.3, 0.3, 0)])[: IS_PROMPTED + 1].any()
