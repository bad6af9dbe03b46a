"""Checks each operator's backward pass against finite differences of its forward pass."""

import cv2
import numpy as np
import pytest

from recsal.image.geometry import compute_bounding_box
from recsal.image.roi import ImageSampler, Roi, RoiArray
from recsal.operators import Conv, Laplacian, Recolor, Warp
from recsal.operators.base import RegionContext


@pytest.fixture
def context(photo_and_mask):
    photo, mask = photo_and_mask
    coverage = mask * np.uint8(255)
    box = compute_bounding_box(coverage)
    image = ImageSampler(cv2.GaussianBlur(photo // 2 + 60, (0, 0), 1))
    return RegionContext(
        photo=image,
        working_image=image,
        protected_mask=RoiArray.from_image(np.zeros_like(coverage)),
        mask=RoiArray(coverage[box.slices], Roi(box, mask.shape)),
        excluded_source_mask=RoiArray.from_image(coverage),
        saliency=RoiArray.from_image(np.zeros(mask.shape, np.float32)),
        budget_fraction=1,
        increases_saliency=False,
    )


@pytest.mark.parametrize(
    "operator",
    [Warp(), Recolor(), Conv(), Laplacian(recolor=True), Laplacian(channels="rgb")],
    ids=repr,
)
def test_backward_matches_finite_differences(context, operator, monkeypatch):
    # Otherwise warp has no parameter to optimize on this photo.
    monkeypatch.setattr("recsal.operators.warp.operator.MIN_FLOW_WEIGHT", 0)
    parameters = operator.create_initial_parameters(context)[0]
    assert parameters.constraints
    bound_operator = operator.bind_roi(parameters, context.working_image, context.mask.roi)
    rng = np.random.default_rng(0)
    values = parameters.values | {
        name: parameters.values[name]
        + np.float32(constraint.max_delta * rng.uniform(-0.3, 0.3, parameters.values[name].shape))
        for name, constraint in parameters.constraints.items()
    }
    weights = np.float32(rng.uniform(-0.5, 1, bound_operator.forward(values).shape))
    for name, gradient in bound_operator.backward(values, weights).items():
        if name in parameters.constraints:
            step = np.float32(0.02 * parameters.constraints[name].max_delta * np.sign(gradient))
            upper, lower = (
                bound_operator.forward(values | {name: values[name] + offset})
                for offset in (step, -step)
            )
            expected = ((upper - lower) * weights).sum(dtype=float) / 2
            assert expected > 0, name
            assert (gradient * step).sum() == pytest.approx(expected, rel=0.05), name


@pytest.mark.parametrize("smoother", ["gaussian", "bilateral", "nlm"])
@pytest.mark.parametrize("channels", ["lightness", "rgb"])
def test_laplacian_is_identity_for_unit_weights(context, smoother, channels):
    operator = Laplacian(smoother=smoother, channels=channels)
    parameters = operator.create_initial_parameters(context)[0]
    bound_operator = operator.bind_roi(parameters, context.working_image, context.mask.roi)
    result = bound_operator.forward({"weights": np.ones_like(parameters.values["weights"])})
    assert np.abs(result - context.working_image.read_nchw(context.mask.roi)).max() < 0.4 / 255
