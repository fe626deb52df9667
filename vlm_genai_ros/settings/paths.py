"""Paths as people type them."""

import os
from pathlib import Path


def typed_path(path: str | Path) -> Path:
    """Expand `~`. One that names no user stays as it is, where `Path.expanduser` would raise."""
    return Path(os.path.expanduser(path))  # noqa: PTH111
