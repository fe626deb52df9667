"""Work that may hang on a disk, kept off the threads that the node needs."""

import queue
import threading
import time
import weakref
from collections.abc import Callable
from concurrent.futures import Future, wait
from typing import TypeVar

from vlm_genai_ros.core.errors import InputError

T = TypeVar('T')
_PATIENCE = 5.0
# None ends the thread.
_Jobs = queue.SimpleQueue[Callable[[], None] | None]


class Worker:
    """Runs jobs in order, on one thread that goes when it does, and never holds up an exit.

    A thread for each job would leak, since OpenCV keeps 1 kB for every thread that has called it.
    """

    def __init__(self) -> None:
        self._jobs: _Jobs = queue.SimpleQueue()
        self._changed = threading.Condition()
        self.backlog = 0
        threading.Thread(target=_work, args=[self._jobs], daemon=True).start()
        weakref.finalize(self, self._jobs.put, None)

    def submit(self, job: Callable[[], T]) -> 'Future[T]':
        """Queue the job. The caller bounds the `backlog`."""
        future: Future[T] = Future()

        def run() -> None:
            try:
                future.set_result(job())
            except Exception as error:
                future.set_exception(error)
            with self._changed:
                self.backlog -= 1
                self._changed.notify_all()

        with self._changed:
            self.backlog += 1
            self._jobs.put(run)
        return future

    def wait(self, seconds: float | None) -> None:
        """Return when all jobs are done, or the time is up."""
        with self._changed:
            self._changed.wait_for(lambda: not self.backlog, seconds)


def _work(jobs: _Jobs) -> None:
    while job := jobs.get():
        job()
        # It holds its worker, and perhaps a frame.
        del job


def in_time(what: str, job: Callable[[], T], meanwhile: Callable[[], None] = lambda: None) -> T:
    """Return the job's result, or refuse `what` if it hangs. `meanwhile` runs at 10 Hz."""
    future = Worker().submit(job)
    deadline = time.monotonic() + _PATIENCE
    while not wait([future], 0.1).done:
        if time.monotonic() > deadline:
            raise InputError(
                f'Checking {what} took over {_PATIENCE:g} s. Is a path a pipe, or on a disk that '
                'does not respond?'
            )
        meanwhile()
    return future.result()
