"""Reading photos and masks from files and arrays, and writing photos to files."""

from recsal.photo.loading import MAX_PIXELS, Photo, PhotoSource, read_photo
from recsal.photo.masks import MaskSource, read_mask
from recsal.utils.fork_safety import register_fork_handlers

__all__ = [
    "MAX_PIXELS",
    "MaskSource",
    "Photo",
    "PhotoSource",
    "read_mask",
    "read_photo",
]

register_fork_handlers()
