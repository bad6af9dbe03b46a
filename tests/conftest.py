import cv2
import pytest
from skimage import data

from support.images import create_grass_image, draw_distractor


@pytest.fixture
def photo_and_mask():
    """A photo with a face and a distractor in `DISTRACTOR_BOX`, and the distractor's mask."""
    photo = create_grass_image()
    photo[60:180, 220:340] = cv2.resize(data.astronaut()[30:210, 130:310], (120, 120))
    return photo, draw_distractor(photo, (90, 190), 22)
