import io
import threading

import numpy as np
import pytest
from PIL import Image

import recsal
from support.images import DISTRACTOR_BOX


def test_reduce_many_copies_inputs_and_yields_them_before_source_error(photo_and_mask):
    photo, mask = photo_and_mask

    def read_pairs():
        photo_buffer, mask_buffer = photo.copy(), mask.copy()
        yield photo_buffer, mask_buffer
        photo_buffer[:], mask_buffer[:] = 0, False
        with io.BytesIO() as file:
            Image.fromarray(photo).save(file, "PNG")
            file.seek(0)
            yield file, DISTRACTOR_BOX
        yield photo, np.ones((7, 3), bool)
        raise ConnectionError("source failed")

    results = recsal.reduce_many(read_pairs(), operator="recolor", errors="return")
    for region in (mask, DISTRACTOR_BOX):
        expected = recsal.reduce_distraction(photo, region, operator="recolor")
        assert np.array_equal(next(results).image, expected.image)
    assert isinstance(next(results), recsal.MaskError)
    with pytest.raises(ConnectionError):
        next(results)


def test_reduce_many_raises_cancelled_when_returning_errors(photo_and_mask):
    (cancel := threading.Event()).set()
    with pytest.raises(recsal.Cancelled):
        list(recsal.reduce_many([photo_and_mask], errors="return", cancel=cancel))
