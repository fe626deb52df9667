"""Two requests to glibc's allocator. On other C libraries they do nothing."""

import ctypes

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3


def keep_frame_buffers() -> None:
    """Reuse the memory of large frames. Mapping it anew for each one doubles the intake's CPU."""
    if mallopt := getattr(ctypes.CDLL(None), 'mallopt', None):
        mallopt(_M_MMAP_THRESHOLD, 32 << 20)
        mallopt(_M_TRIM_THRESHOLD, 128 << 20)


def release_free_memory() -> None:
    """Give freed memory back to the system."""
    if malloc_trim := getattr(ctypes.CDLL(None), 'malloc_trim', None):
        malloc_trim(0)
