"""Predict where people will look in a photo, and edit distractions away."""

from recsal import operators
from recsal.detection.api import find_distractions, find_subject
from recsal.detection.cropping import suggest_crop
from recsal.detection.selection import select
from recsal.editing.api import draw_attention, reduce_distraction, reduce_many
from recsal.editing.recipe import Recipe
from recsal.editing.result import Edit
from recsal.errors import (
    BackendError,
    Cancelled,
    LossWarning,
    MaskError,
    ModelError,
    PhotoError,
    RecsalError,
    TooLargeError,
)
from recsal.image.geometry import Box, Point
from recsal.networks.saliency_model import Model, load_model
from recsal.regions.region import Region
from recsal.saliency.prediction import predict, predict_many
from recsal.saliency.result import Saliency

__all__ = [
    "BackendError",
    "Box",
    "Cancelled",
    "Edit",
    "LossWarning",
    "MaskError",
    "Model",
    "ModelError",
    "PhotoError",
    "Point",
    "Recipe",
    "RecsalError",
    "Region",
    "Saliency",
    "TooLargeError",
    "draw_attention",
    "find_distractions",
    "find_subject",
    "load_model",
    "operators",
    "predict",
    "predict_many",
    "reduce_distraction",
    "reduce_many",
    "select",
    "suggest_crop",
]
