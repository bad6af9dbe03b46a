"""Fork handlers that keep libvips usable in a child process.

A child inherits libvips's count of idle threads but not the threads, so work that it queued for
them would never run. All of them are therefore blocked in a task during the fork, and the child
starts its own. A child would also inherit held locks, so a fork first waits for active calls.
"""

import contextlib
import ctypes
import os
import sys
import threading
import time
from collections.abc import Iterator
from pathlib import Path

import _libvips

MAX_EXTRA_TASK_COUNT = 16
TASK_START_TIMEOUT_S = 1
THREAD_IDLE_DELAY_S = 0.005

_TaskFunction = ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_void_p)
_task_started, _fork_finished = threading.Semaphore(0), threading.Event()
_fork_lock = threading.RLock()  # held by a thread while it forks
_active_call_locks: set[threading.Lock] = set()  # one held lock per thread inside `block_fork`
_thread_state = threading.local()


@contextlib.contextmanager
def block_fork() -> Iterator[None]:
    """Make a fork on another thread wait until this block exits. It is reentrant."""
    if getattr(_thread_state, "call_lock", None):
        yield
        return
    call_lock = threading.Lock()
    try:
        with call_lock:
            with _fork_lock:
                _active_call_locks.add(call_lock)
            _thread_state.call_lock = call_lock
            yield
    finally:
        _thread_state.call_lock = None
        _active_call_locks.discard(call_lock)


@_TaskFunction  # type: ignore[untyped-decorator]
def _wait_for_fork(*_: int) -> None:
    fork_finished = _fork_finished
    _task_started.release()
    fork_finished.wait()


def _count_vips_threads() -> int:
    thread_count = 0
    for name_path in Path("/proc/self/task").glob("*/comm"):
        with contextlib.suppress(OSError):  # the thread has just exited
            thread_count += name_path.read_bytes().startswith(b"libvips")
    return thread_count


def _block_vips_threads() -> None:
    global _fork_finished
    _fork_finished = threading.Event()
    execute_task = ctypes.CDLL(_libvips.__file__).vips_thread_execute
    # If a thread is still finishing a task, libvips starts another, and both then need a task.
    for blocked_count in range(_count_vips_threads() + MAX_EXTRA_TASK_COUNT):
        thread_count = _count_vips_threads()
        if blocked_count >= thread_count or execute_task(b"fork", _wait_for_fork, None):
            break
        _task_started.acquire(timeout=TASK_START_TIMEOUT_S)
        if _count_vips_threads() > thread_count:
            time.sleep(THREAD_IDLE_DELAY_S)


def _prepare_fork() -> None:
    _fork_lock.acquire()
    for call_lock in _active_call_locks - {getattr(_thread_state, "call_lock", None)}:
        with call_lock:
            pass
    _block_vips_threads()


def _resume_parent() -> None:
    _fork_finished.set()
    _fork_lock.release()


def _reset_child() -> None:
    global _fork_lock
    _fork_lock = threading.RLock()
    _active_call_locks.clear()


def register_fork_handlers() -> None:
    if sys.platform == "linux":
        os.register_at_fork(
            before=_prepare_fork, after_in_parent=_resume_parent, after_in_child=_reset_child
        )
