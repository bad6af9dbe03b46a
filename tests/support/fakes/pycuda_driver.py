"""PyCUDA's driver, with the signatures in its 2026.1 sources. A stream runs on synchronize."""

import ctypes
import threading
import weakref

import numpy as np

streams = weakref.WeakValueDictionary()
_pinned = weakref.WeakValueDictionary()
_thread = threading.local()


def get_context_depth():
    return getattr(_thread, "depth", 0)


def init(flags=0):
    pass


class Context:
    def push(self):
        _thread.depth = get_context_depth() + 1

    @staticmethod
    def pop():
        _thread.depth -= 1


class Device:
    model = "Fake 1"

    def __init__(self, number):
        assert number < self.count()

    @staticmethod
    def count():
        return 1

    def name(self):
        return self.model

    def compute_capability(self):
        return 9, 0

    def retain_primary_context(self):
        return Context()


class Stream:
    def __init__(self, flags=0):
        assert get_context_depth(), "no context is current"
        self.handle, self.queue, self.capture = id(self), [], None
        streams[self.handle] = self

    def synchronize(self):
        assert self.capture is None
        while self.queue:
            self.queue.pop(0)()


def enqueue(handle, operation):
    assert get_context_depth(), "no context is current"
    if not handle:
        return operation()
    stream = streams[handle]
    (stream.queue if stream.capture is None else stream.capture).append(operation)


class Event:
    stream = None

    def record(self, stream=None):
        self.stream = stream

    def synchronize(self):
        if self.stream:
            self.stream.synchronize()


class DeviceAllocation:
    def __init__(self, size):
        self.bytes = np.full(size, 255, np.uint8)

    def __int__(self):
        return self.bytes.ctypes.data


def mem_alloc(size, /):
    assert get_context_depth() and size > 0
    return DeviceAllocation(size)


def pagelocked_zeros(shape, dtype, order="C", mem_flags=0):
    array = np.zeros(shape, dtype, order)
    _pinned[id(array)] = array
    return array


def _enqueue_copy(destination, source, size, stream):
    enqueue(stream and stream.handle, lambda: ctypes.memmove(int(destination), int(source), size))


def memcpy_htod_async(dest, src, stream=None):
    assert id(src) in _pinned and src.nbytes <= dest.bytes.size
    _enqueue_copy(dest, src.ctypes.data, src.nbytes, stream)


def memcpy_dtoh_async(dest, src, stream=None):
    assert id(dest) in _pinned and dest.nbytes <= src.bytes.size
    _enqueue_copy(dest.ctypes.data, src, dest.nbytes, stream)


def memcpy_dtod_async(dest, src, size, stream=None):
    _enqueue_copy(dest, src, size, stream)
