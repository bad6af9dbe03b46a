"""The editing operators. An operator's options are public; its methods are not."""

from recsal.operators.base import Operator
from recsal.operators.conv.operator import Conv
from recsal.operators.gan.operator import Gan
from recsal.operators.inpaint import Inpaint
from recsal.operators.laplacian import Laplacian
from recsal.operators.recolor import Recolor
from recsal.operators.warp.operator import Warp

__all__ = ["Conv", "Gan", "Inpaint", "Laplacian", "Operator", "Recolor", "Warp"]
