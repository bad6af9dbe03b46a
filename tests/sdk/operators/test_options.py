from functools import partial

import numpy as np
import pytest

from recsal.operators import Gan, Laplacian

create_gan = partial(Gan, generator="generator")


@pytest.mark.parametrize(
    ("create_operator", "name", "value", "error_type"),
    [
        (Laplacian, "bands", "5", TypeError),
        (Laplacian, "bands", 4.5, TypeError),
        (Laplacian, "bands", None, TypeError),
        (Laplacian, "fixed", True, TypeError),
        (Laplacian, "smoother", np.zeros(2), ValueError),
        (Laplacian, "channels", ["rgb"], ValueError),
        (Laplacian, "recolor", "no", ValueError),
        (create_gan, "generator", None, TypeError),
        (create_gan, "latent", "w.npy", TypeError),
        (create_gan, "latent", [[1, 2], [3]], TypeError),
        (create_gan, "space", 3, ValueError),
        (create_gan, "layers", 4, TypeError),
    ],
)
def test_operator_names_an_option_of_the_wrong_type(create_operator, name, value, error_type):
    with pytest.raises(error_type, match=f"^{name} must be"):
        create_operator(**{name: value})


def test_laplacian_reports_band_counts_out_of_range():
    with pytest.raises(ValueError, match="got fixed=3, bands=3"):
        Laplacian(bands=3, fixed=3)


def test_laplacian_accepts_numpy_scalars():
    assert Laplacian(bands=np.int64(4), recolor=np.True_) == Laplacian(bands=4, recolor=True)
