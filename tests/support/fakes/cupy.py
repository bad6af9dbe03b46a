"""Arrays that, like CuPy's, support NumPy's functions but reject its arrays."""

from contextlib import nullcontext
from types import SimpleNamespace

import numpy as np

transfers = []
cuda = SimpleNamespace(Device=nullcontext, Stream=SimpleNamespace(null=nullcontext()))


def _unwrap_arrays(value):
    if isinstance(value, np.ndarray) and value.ndim:
        raise TypeError("an operation mixes host and device arrays")
    if type(value) in (tuple, list):
        return type(value)(map(_unwrap_arrays, value))
    return value.host_values if isinstance(value, ndarray) else value


def _wrap_arrays(value):
    if isinstance(value, tuple) and isinstance(value[0], np.ndarray):
        return tuple(map(_wrap_arrays, value))
    return ndarray(np.asarray(value)) if isinstance(value, np.ndarray | np.generic) else value


def wrap_for_device(function):
    def call(*arguments, **options):
        options = {name: _unwrap_arrays(value) for name, value in options.items()}
        return _wrap_arrays(function(*_unwrap_arrays(arguments), **options))

    return call


class ndarray(np.lib.mixins.NDArrayOperatorsMixin):
    def __init__(self, values):
        self.host_values = values

    def __array__(self, *_, **__):
        raise TypeError("a device array was read on the host")

    __float__ = __bool__ = tobytes = __array__

    def __array_ufunc__(self, ufunc, method, *arguments, **options):
        return wrap_for_device(getattr(ufunc, method))(*arguments, **options)

    def __array_function__(self, function, _, arguments, options):
        return wrap_for_device(function)(*arguments, **options)

    def __getattr__(self, name):
        if name.startswith("_"):
            raise AttributeError(name)
        value = getattr(self.host_values, name)
        return (
            wrap_for_device(value)
            if callable(value)
            else _wrap_arrays(value)
            if name == "T"
            else value
        )

    def __getitem__(self, index):
        return wrap_for_device(self.host_values.__getitem__)(index)

    def __setitem__(self, index, value):
        wrap_for_device(self.host_values.__setitem__)(index, value)

    def __len__(self):
        return len(self.host_values)

    @property
    def data(self):
        assert self.host_values.flags.c_contiguous
        return SimpleNamespace(ptr=self.host_values.ctypes.data)


def asarray(values, order):
    transfers.append("upload")
    return ndarray(np.array(values, order=order))


def asnumpy(array):
    transfers.append("download")
    return array.host_values.copy()
