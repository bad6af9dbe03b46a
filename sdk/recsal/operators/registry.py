"""Every operator, by the name that recipes and the `operator` argument use."""

from recsal.operators.base import Operator
from recsal.operators.conv.operator import Conv
from recsal.operators.gan.operator import Gan
from recsal.operators.inpaint import Inpaint
from recsal.operators.laplacian import Laplacian
from recsal.operators.recolor import Recolor
from recsal.operators.warp.operator import Warp

OPERATOR_REGISTRY: dict[str, type[Operator]] = {
    operator_type.name: operator_type
    for operator_type in (Warp, Recolor, Conv, Laplacian, Gan, Inpaint)
}
OPERATOR_NAMES = tuple(
    name
    for name, operator_type in OPERATOR_REGISTRY.items()
    if not operator_type.requires_arguments
)
"""The operators that a string can select."""
