"""The process's worker threads. They live in native code, and never hold Python's lock there."""

import atexit
import contextlib
import ctypes
import os
import threading
from ctypes import c_int, c_int64, c_void_p
from typing import Any

import numpy as np

from . import machine
from .cores import usable_cores
from .entry import address_of
from .pieces import OWN_BYTES
from .sharing import BOARD_WORDS, MOST_THREADS, ROW_WORDS, WORDS, sharer

_CODE = ctypes.CFUNCTYPE(c_int64, c_void_p, c_int64, c_void_p)  # takes a board, a lane and `own`


def _aligned(count: int) -> np.ndarray[Any, Any]:
    words = np.empty(count + ROW_WORDS, np.int64)
    return words[-words.ctypes.data // 8 % ROW_WORDS :][:count]


def own_memory() -> np.ndarray[Any, Any]:
    """Room for what a thread keeps to itself while it runs a piece."""
    return _aligned(OWN_BYTES // 8)


def _held_lock() -> int:
    """One of Python's C locks, which exist on every system and work outside the interpreter."""
    lock: int = ctypes.CFUNCTYPE(c_void_p)(address_of("PyThread_allocate_lock"))()
    if not lock:
        raise RuntimeError("can't allocate lock")
    ctypes.CFUNCTYPE(c_int, c_void_p, c_int)(address_of("PyThread_acquire_lock"))(lock, 1)
    return lock


class Team:
    """Until it is started, and whenever it is stopped, callers run all their pieces themselves."""

    def __init__(self) -> None:
        self._board = _aligned(BOARD_WORDS)
        self.address: int = self._board.ctypes.data
        self.forget()

    def forget(self) -> None:
        """Begin anew, as the child of a fork must: it has none of its parent's threads."""
        self._board[...] = 0
        self._workers: list[threading.Thread] = []
        self._changing = threading.RLock()
        self._stops = 0
        self._is_started = False

    def start(self) -> None:
        if self._is_started:
            return
        code, _ = machine.build(sharer, machine.host())
        with self._changing:
            if self._is_started:
                return
            self.stop()  # Ctrl-C may have left some behind
            # Where threads cannot be started, the work is done without them.
            with contextlib.suppress(RuntimeError):
                self._hire(min(usable_cores(), MOST_THREADS), code)
            self._is_started = True

    def _hire(self, threads: int, code: machine.Built) -> None:
        board = self._board
        board[WORDS["acquire"]] = address_of("PyThread_acquire_lock")
        board[WORDS["acquire_timed"]] = address_of("PyThread_acquire_lock_timed")
        board[WORDS["release"]] = address_of("PyThread_release_lock")
        board[WORDS["never_free"]] = board[WORDS["never_free"]] or _held_lock()
        board[WORDS["quit"]] = 0
        self._code = code
        self._wake, serve = (_CODE(code.engine.get_function_address(x)) for x in ("wake", "serve"))
        employer, stops = threading.get_native_id(), self._stops

        def work(lane: int, code: machine.Built) -> None:
            """Its frame keeps alive all that the native code uses."""
            if threading.get_native_id() == employer:
                return  # a green thread, such as gevent's, would block its whole process
            if self._stops != stops:
                return  # Ctrl-C cut its start short, and `stop` did not find it alive
            own = own_memory()
            serve(self.address, lane, own.ctypes.data)

        for lane in range(1, threads):
            bed = WORDS["bed"] + lane * ROW_WORDS
            board[bed] = board[bed] or _held_lock()
            name = f"autograd_lite worker {lane}"
            self._workers.append(threading.Thread(None, work, name, (lane, code), daemon=True))
            self._workers[-1].start()
            board[WORDS["threads"]] = lane + 1

    def stop(self) -> None:
        """End the workers, once they have finished the pieces that they hold."""
        with self._changing:
            self._is_started = False
            self._stops += 1
            self._board[[WORDS["threads"], WORDS["quit"]]] = 0, 1
            for lane, worker in enumerate(self._workers, start=1):
                while worker.is_alive():
                    self._wake(self.address, lane, None)
                    worker.join(0.001)
            self._workers.clear()


TEAM = Team()
NOBODY = Team()  # never started
atexit.register(TEAM.stop)
if hasattr(os, "register_at_fork"):
    # Python warns of a fork among threads. The next call that wants them starts them again.
    os.register_at_fork(before=TEAM.stop, after_in_child=TEAM.forget)
