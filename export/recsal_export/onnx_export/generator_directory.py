"""Writes a generator directory from a StyleGAN-type PyTorch module."""

import re
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import onnx
import torch
from torch import Tensor, nn

from recsal.backends.graph import MAX_GRADIENT_RELATIVE_ERROR
from recsal.backends.session import compute_checksum
from recsal.errors import ModelError
from recsal.networks.generator_format import (
    CARD_FILE_NAME,
    GRADIENT_GRAPH_FILE_NAME,
    SPACES_FILE_NAME,
    SYNTHESIS_GRAPH_FILE_NAME,
    GeneratorCard,
    LatentSpaces,
    write_generator_card,
    write_latent_spaces,
)
from recsal.networks.style_generator import StyleGenerator
from recsal_export.onnx_export.backward import trace_with_backward
from recsal_export.onnx_export.conversion import export_function
from recsal_export.onnx_export.staging import stage_files
from recsal_export.onnx_export.validation import (
    MAX_FORWARD_ERROR,
    check_agreement,
    check_backend_support,
)

MODULATION_LAYER_PATTERN = re.compile(r"(.*\.)?(modulation|affine)")
LATENT_SAMPLE_COUNT = 4096


class StyleSpaceAdapter:
    """Runs a generator from style vectors, by overriding the outputs of its modulation layers.

    The module has `mapping(z)` and `z_dim`, and maps a (1, W) latent to (1, 3, H, W) in [-1, 1].
    """

    def __init__(self, module: nn.Module) -> None:
        self.module = module.eval().requires_grad_(False)
        mapping, z_dim = getattr(module, "mapping", None), getattr(module, "z_dim", None)
        if not callable(mapping) or not isinstance(z_dim, int):
            raise ModelError("a generator needs `mapping(z)`, which returns W, and an int `z_dim`")
        rng = torch.Generator().manual_seed(0)
        self.latents: Tensor = mapping(torch.randn(LATENT_SAMPLE_COUNT, z_dim, generator=rng))
        self.layer_widths: dict[nn.Module, int] = {}  # in execution order

        def record_width(layer: nn.Module, _inputs: object, output: Tensor) -> None:
            self.layer_widths[layer] = output.shape[1]

        with ExitStack() as hooks:
            for name, layer in module.named_modules():
                if MODULATION_LAYER_PATTERN.fullmatch(name):
                    hooks.enter_context(layer.register_forward_hook(record_width))
            self.reference_image: Tensor = module(self.latents[:1])[0].contiguous()
        if not self.layer_widths:
            raise ModelError("the generator has no layers named `modulation` or `affine`")

    def compute_spaces(self) -> dict[str, Tensor]:
        """Return the affine map from W to styles, and the mean and principal axes of W."""
        latent_width = self.latents.shape[1]
        basis = torch.cat([torch.zeros(1, latent_width), torch.eye(latent_width)])
        styles = torch.cat([layer(basis) for layer in self.layer_widths], 1)
        variances, axes = torch.linalg.eigh(self.latents.T.cov())
        return {
            "layer_indices": torch.repeat_interleave(
                torch.tensor(list(self.layer_widths.values()))
            ),
            "style_matrix": (styles[1:] - styles[0]).T.contiguous(),
            "style_bias": styles[0],
            "mean_latent": self.latents.mean(0),
            "principal_axes": axes * variances.clamp(min=0).sqrt(),
        }

    def synthesize_image(self, styles: Tensor) -> Tensor:
        with self._override_styles(styles):
            image: Tensor = self.module(self.latents[:1])[0] / 2 + 0.5
        return image

    def compute_style_gradient(self, styles: Tensor, weights: Tensor) -> Tensor:
        styles = styles.detach().requires_grad_()
        return torch.autograd.grad(self.synthesize_image(styles), styles, weights)[0]

    @contextmanager
    def _override_styles(self, styles: Tensor) -> Iterator[None]:
        layer_styles = styles[None].split(list(self.layer_widths.values()), 1)
        outputs = dict(zip(self.layer_widths, layer_styles, strict=True))
        with ExitStack() as hooks:
            for layer in outputs:
                hooks.enter_context(layer.register_forward_hook(lambda layer, *_: outputs[layer]))
            yield


def write_generator(module: nn.Module, output_directory: Path, overwrite: bool = False) -> None:
    """Export a generator. No file in `output_directory` changes unless every check passes.

    Args:
        module: A module as `StyleSpaceAdapter` describes it.
        output_directory: The generator directory to write.
        overwrite: Whether to replace another generator in `output_directory`.

    Raises:
        ModelError: The output exists, a backend cannot load a graph, or a graph disagrees with
            PyTorch.
    """
    may_replace = overwrite and (output_directory / CARD_FILE_NAME).exists()
    if any(output_directory.glob("*.onnx")) and not may_replace:
        raise ModelError(
            f"{output_directory} contains ONNX graphs: --overwrite replaces only a generator's"
        )
    adapter = StyleSpaceAdapter(module)
    spaces = adapter.compute_spaces()
    styles = spaces["style_matrix"] @ adapter.latents[0] + spaces["style_bias"]
    weights = adapter.reference_image
    with stage_files(output_directory, CARD_FILE_NAME) as staging:
        arrays = {name: tensor.numpy() for name, tensor in spaces.items()}
        write_latent_spaces(staging, LatentSpaces(**arrays))
        for filename, function, inputs in (
            (SYNTHESIS_GRAPH_FILE_NAME, adapter.synthesize_image, {"styles": styles}),
            (
                GRADIENT_GRAPH_FILE_NAME,
                adapter.compute_style_gradient,
                {"styles": styles, "weights": weights},
            ),
        ):
            graph = trace_with_backward(function, [], list(inputs.values()))
            onnx.save(export_function(graph, inputs, ["result"]), staging / filename)
            check_backend_support(staging / filename)
        checksums = {
            name: compute_checksum(staging / name)
            for name in (SPACES_FILE_NAME, SYNTHESIS_GRAPH_FILE_NAME, GRADIENT_GRAPH_FILE_NAME)
        }
        write_generator_card(
            staging, GeneratorCard((weights.shape[1], weights.shape[2]), checksums)
        )
        _check_generator(StyleGenerator(staging, None), adapter, styles)


def _check_generator(generator: StyleGenerator, adapter: StyleSpaceAdapter, styles: Tensor) -> None:
    exported_styles = generator.compute_styles(adapter.latents[0].numpy())
    weights = adapter.reference_image
    # The reference is the unmodified module's output, so this also detects random noise inputs.
    image = generator.synthesize_image(exported_styles)
    check_agreement("image (is its noise fixed?)", image, weights / 2 + 0.5, MAX_FORWARD_ERROR)
    gradient = generator.compute_style_gradient(exported_styles, weights.numpy())
    expected_gradient = adapter.compute_style_gradient(styles, weights)
    check_agreement("gradient", gradient, expected_gradient, MAX_GRADIENT_RELATIVE_ERROR)
