"""Virtual environments in the user's cache, for programs whose packages clash with ours."""

import hashlib
import os
import shutil
import subprocess
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock

from vlm_genai_ros.core.errors import InputError
from vlm_genai_ros.models.runtime import TELEMETRY_OFF
from vlm_genai_ros.models.store import cache_root

# Written last, so an environment without it was interrupted.
_FINISHED = 'installed.txt'
# With these, a sourced ROS would lend its packages, or pip would install somewhere else.
_NOT_INHERITED = (
    'PYTHONPATH',
    'PYTHONHOME',
    'PIP_PREFIX',
    'PIP_PYTHON',
    'PIP_ROOT',
    'PIP_TARGET',
    'PIP_USER',
    '_ROS_WHEELS_BOOTSTRAP_COMPLETE',
    # With this, every export would compile torch and transformers again.
    'PYTHONDONTWRITEBYTECODE',
)


@dataclass(frozen=True)
class Environment:
    """Some pip requirements. Those of a `base` show through, so that they are stored once."""

    packages: tuple[str, ...]
    base: 'Environment | None' = None

    @property
    def folder(self) -> Path:
        """Where it is kept. Other packages give another folder."""
        below = self.base.packages if self.base else ()
        digest = hashlib.sha256(repr((self.packages, below)).encode()).hexdigest()
        return cache_root() / 'exporters' / digest[:12]

    @property
    def python(self) -> Path:
        """Its interpreter."""
        return self.folder / 'bin' / 'python'

    @property
    def is_ready(self) -> bool:
        """Whether it was finished, and the Python that it was made from is still there."""
        is_finished = (self.folder / _FINISHED).is_file() and self.python.exists()
        return is_finished and (self.base is None or self.base.is_ready)

    def make(self, versions: Sequence[str], report: Callable[[str], None]) -> None:
        """Install it with one of these versions of Python, unless it is ready."""
        if self.base:
            self.base.make(versions, report)
        self.folder.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(self.folder.with_suffix('.lock')):
            if self.is_ready:
                return
            creator = self.base.python.resolve() if self.base else _find_python(versions)
            report(f'Installing {", ".join(self.packages)}')
            try:
                self._install(creator)
            except BaseException:
                shutil.rmtree(self.folder, ignore_errors=True)
                raise

    def _install(self, creator: Path) -> None:
        # One with a base uses the base's pip.
        options = ['--without-pip'] if self.base else []
        if run([str(creator), '-m', 'venv', '--clear', *options, str(self.folder)]):
            raise InputError(f'{creator} cannot make a venv. On Ubuntu, install python3-venv.')
        if self.base:
            (own,) = self.folder.glob('lib/*/site-packages')
            shared = self.base.folder / own.relative_to(self.folder)
            # As a relative path, so that the cache can be moved.
            (own / 'base.pth').write_text(f'{os.path.relpath(shared, own)}\n')
        pip = [str(self.python), '-m', 'pip', 'install', '--disable-pip-version-check']
        # An export imports few of the modules, so compiling them all would waste a minute.
        if run([*pip, '--no-compile', *self.packages]):
            raise InputError('pip failed: see its output, and check the network and the disk.')
        (self.folder / _FINISHED).write_text('\n'.join(self.packages))


def variables() -> dict[str, str]:
    """Return the environment variables for a program that must not see our packages."""
    kept = {name: value for name, value in os.environ.items() if name not in _NOT_INHERITED}
    return kept | TELEMETRY_OFF


def run(command: Sequence[str]) -> int:
    """Run a program with its progress on stderr, and return its status."""
    return subprocess.run(command, env=variables(), stdout=2, check=False).returncode


def _find_python(versions: Sequence[str]) -> Path:
    if f'{sys.version_info.major}.{sys.version_info.minor}' in versions:
        return Path(sys.executable)
    for version in versions:
        if found := shutil.which(f'python{version}'):
            return Path(found)
    raise InputError(
        f'It needs Python {versions[0]} to {versions[-1]} on PATH. '
        f'On Ubuntu 22.04, install python{versions[0]}-venv.'
    )
