"""GAN inversion: finds the styles that reproduce a photo."""

import cv2
import numpy as np

from recsal.array_types import FloatArray
from recsal.image.geometry import limit_shape
from recsal.image.resize import resize
from recsal.image.roi import to_hwc, to_nchw
from recsal.networks.style_generator import StyleGenerator
from recsal.operators.base import RegionContext
from recsal.operators.gan.latent_map import LatentMap, LatentSpace
from recsal.optimization.adam import Adam, ParameterConstraint, create_learning_rates

STAGE_MAX_DELTAS: dict[LatentSpace, float] = {"w": 1.5, "w+": 1.0}  # in standard deviations
STAGE_STEP_COUNT = 20
MAX_LOSS_SIDE_PX = 256
HIGH_PASS_SIGMA_PX = 3
PIXEL_LOSS_SCALE, HIGH_PASS_LOSS_SCALE = 8, 20  # of the log-cosh losses, whose gradient is tanh


def invert_image(generator: StyleGenerator, context: RegionContext) -> FloatArray:
    """Return the styles that best reproduce the working image, starting from the mean latent."""
    loss_shape = limit_shape(generator.shape, MAX_LOSS_SIDE_PX)
    target = resize(context.working_image.read_srgb(context.working_image.image.roi), loss_shape)
    styles = generator.compute_styles(generator.spaces.mean_latent)
    for space, max_delta in STAGE_MAX_DELTAS.items():
        latent_map, initial_styles = LatentMap(generator, space, None), styles
        adam = Adam(latent_map.create_zero_offsets(), ParameterConstraint(max_delta, (), 0))
        for learning_rate in create_learning_rates(STAGE_STEP_COUNT):
            context.check_cancelled()
            error = resize(to_hwc(generator.synthesize_image(styles)[None]), loss_shape) - target
            # Without the high-pass term the optimization converges on a blurred image.
            high_pass = error - cv2.GaussianBlur(error, (0, 0), HIGH_PASS_SIGMA_PX)
            gradient = np.tanh(PIXEL_LOSS_SCALE * error) + np.tanh(HIGH_PASS_LOSS_SCALE * high_pass)
            grad_image = to_nchw(resize(gradient, generator.shape))[0]
            grad_offsets = latent_map.backward(generator.compute_style_gradient(styles, grad_image))
            styles = initial_styles + latent_map.forward(adam.step(grad_offsets, learning_rate))
    return styles
