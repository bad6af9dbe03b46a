import sys
from pathlib import Path

import numpy as np
import pytest

import recsal
from recsal import _kernels
from recsal.backends.config import BackendConfig
from recsal.backends.device import CudaDevice
from recsal.image.roi import ImageSampler, RoiArray
from recsal.networks.style_generator import StyleGenerator
from recsal.operators import Gan
from recsal.operators.base import RegionContext
from recsal_export.cli import main
from support.fakes import cupy

DISC_BOX = recsal.Box(12, 12, 60, 60)
LATENT = np.linspace(-0.5, 0.5, 8, dtype=np.float32)


@pytest.fixture(scope="module")
def generator_directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("generator")
    module = Path(__file__).parents[2] / "support/tiny_generator.py"
    assert main(["generator", f"{module}:TinyGenerator", "-o", str(directory)]) == 0
    return directory


@pytest.fixture(scope="module")
def photo(generator_directory):
    generator = StyleGenerator(generator_directory, 1)
    return generator.synthesize_image(generator.compute_styles(LATENT)).transpose(1, 2, 0)


@pytest.mark.parametrize(
    "options",
    [
        {"latent": LATENT},
        {"latent": LATENT, "space": "w+"},
        {"latent": LATENT, "space": "style", "layers": range(1)},
        {},
    ],
    ids=["w", "w+", "style", "inverted"],
)
def test_gan_changes_saliency_inside_the_mask_only(generator_directory, photo, options):
    reduced, emphasized = (
        call(photo, DISC_BOX, operator=Gan(generator_directory, **options))
        for call in (recsal.reduce_distraction, recsal.draw_attention)
    )
    saliency_fractions = [
        recsal.predict(x).share(DISC_BOX) for x in (reduced.image, photo, emphasized.image)
    ]
    assert saliency_fractions[0] < saliency_fractions[1] < saliency_fractions[2]
    assert np.array_equal(reduced.image[60:], photo[60:])


@pytest.mark.parametrize(
    ("options", "expected_message"),
    [({"latent": np.zeros(5)}, "latent"), ({"layers": range(3)}, "layers")],
)
def test_gan_rejects_options_that_mismatch_the_generator(
    generator_directory, photo, options, expected_message
):
    with pytest.raises(ValueError, match=expected_message):
        recsal.reduce_distraction(photo, DISC_BOX, operator=Gan(generator_directory, **options))


def test_gan_rejects_another_aspect_ratio(generator_directory, photo):
    with pytest.raises(recsal.PhotoError, match="128x128"):
        recsal.reduce_distraction(photo[:70], DISC_BOX, operator=Gan(generator_directory))


def test_gan_rejects_a_missing_generator(tmp_path, photo):
    with pytest.raises(recsal.ModelError, match="generator directory"):
        recsal.reduce_distraction(photo, DISC_BOX, operator=Gan(tmp_path))


@pytest.mark.parametrize("space", ["w+", "style"])
def test_gan_to_device_transfers_every_array(generator_directory, photo, space, monkeypatch):
    coverage = RoiArray.from_image(np.full(photo.shape[:2], 255, np.uint8))
    sampler = ImageSampler(np.ascontiguousarray(photo))
    context = RegionContext(
        photo=sampler,
        working_image=sampler,
        mask=coverage,
        excluded_source_mask=coverage,
        protected_mask=RoiArray.from_image(np.zeros_like(coverage.values)),
        saliency=RoiArray.from_image(np.zeros(photo.shape[:2], np.float32)),
    )
    operator = Gan(generator_directory, LATENT, space)
    (parameters,) = operator.create_initial_parameters(context)
    values = parameters.values | {"offsets": parameters.values["offsets"] + 0.1}
    bound_operator = operator.bind_roi(parameters, sampler, coverage.roi)
    monkeypatch.setitem(sys.modules, "cupy", cupy)
    device = CudaDevice(BackendConfig())
    device_operator = bound_operator.to_device(device)
    expected = bound_operator.backward(values, bound_operator.forward(values))["offsets"]

    # The fake CuPy raises if a host array is combined with a device array.
    host_generator = bound_operator.latent_map.generator
    for name in ("synthesize_image", "compute_style_gradient"):
        method = cupy.wrap_for_device(getattr(host_generator, name))
        monkeypatch.setattr(device_operator.latent_map.generator, name, method)
    for name in ("recombine", "recombine_backward"):
        monkeypatch.setattr(_kernels, name, cupy.wrap_for_device(getattr(_kernels, name)))
    values = device.copy_to_device(values)
    actual = device_operator.backward(values, device_operator.forward(values))["offsets"]
    np.testing.assert_allclose(device.copy_to_host(actual), expected, atol=1e-5)
