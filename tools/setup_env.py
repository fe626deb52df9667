"""Creates a venv, once. It needs only the standard library.

With a ROS distribution sourced, the venv sees the system's packages and leaves its NumPy, OpenCV
and cv_bridge alone. Otherwise ROS comes from wheels.
"""

import hashlib
import os
import platform
import shutil
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
REQUIREMENTS = ROOT / 'requirements'
_LIST_NEEDS = """
from importlib.metadata import requires
for line in requires('vlm_genai_ros'):
    need, _, marker = line.partition(';')
    if 'extra' not in marker:
        print(line)
    elif 'openvino' in marker or 'samples' in marker:
        print(need)
"""


def main(folder: str, flavour: str) -> None:
    """Set up `folder` as `auto`, `jazzy` or `torch`, unless it is up to date."""
    if sys.version_info < (3, 10):  # noqa: UP036
        sys.exit('Python 3.10 or later is needed. Run, for example: make PYTHON=python3.12')
    if flavour == 'auto':
        flavour = 'sourced' if os.environ.get('ROS_DISTRO') else 'kilted'
    venv = Path(folder).resolve()
    own = (
        ['torch.txt']
        if flavour == 'torch'
        else ['../setup.py', 'dev.txt', 'lock.txt', 'jazzy.txt']
    )
    contents = b''.join((REQUIREMENTS / name).read_bytes() for name in own)
    kind = f'{flavour} {os.environ.get("ROS_DISTRO", "") * (flavour == "sourced")} {venv}'
    wanted, stamp = f'{kind}\n{hashlib.sha256(contents).hexdigest()}', venv / 'installed.txt'
    found = stamp.read_text() if stamp.exists() else ''
    if found == wanted:
        return
    _check_machine(flavour)
    if found and found.partition('\n')[0] != kind:
        print(f'{folder} was made for another ROS or folder, so it is made anew.', flush=True)
        shutil.rmtree(venv)
    print(f'Setting up {folder}. The first time takes a few minutes.', flush=True)
    if not (venv / 'bin' / 'pip').exists():
        _run(
            sys.executable,
            '-m',
            'venv',
            venv,
            *['--system-site-packages'] * (flavour == 'sourced'),
        )
    _install(venv, flavour)
    stamp.write_text(wanted)


def _check_machine(flavour: str) -> None:
    if flavour == 'sourced' and not find_spec('rclpy'):
        sys.exit(
            f'ROS is sourced, but {sys.executable} has no rclpy. Add PYTHON=/usr/bin/python3.'
        )
    has_wheels = (sys.platform, platform.machine()) == ('linux', 'x86_64')
    if flavour in ('kilted', 'jazzy') and not (has_wheels and sys.version_info < (3, 14)):
        sys.exit(
            'ROS wheels need x86-64 Linux and Python 3.10 to 3.13. Source a ROS distribution.'
        )


def _install(venv: Path, flavour: str) -> None:
    python = venv / 'bin' / 'python'
    pip = (python, '-m', 'pip', 'install', '--disable-pip-version-check')
    tools = ('-r', REQUIREMENTS / 'dev.txt')
    if flavour == 'torch':
        _run(*pip, '-r', REQUIREMENTS / 'torch.txt')
    elif flavour == 'kilted':
        _run(*pip, '-c', REQUIREMENTS / 'lock.txt', *tools, '-e', f'{ROOT}[openvino,samples,ros]')
    elif flavour == 'jazzy':
        _run(*pip, '-r', REQUIREMENTS / 'jazzy.txt', *tools, '-e', f'{ROOT}[openvino,samples]')
    else:
        _run(*pip, '--no-deps', '-e', ROOT)
        needs = subprocess.check_output([python, '-c', _LIST_NEEDS], text=True).splitlines()
        if find_spec('cv2'):
            needs = [need for need in needs if not need.startswith('opencv')]
        if find_spec('numpy'):
            import numpy

            needs.append(f'numpy=={numpy.__version__}')
        _run(*pip, '--no-warn-conflicts', *tools, *needs)


def _run(*command: object) -> None:
    if subprocess.run([str(word) for word in command], check=False).returncode:
        sys.exit('The set-up failed: see the output above. Running make again continues it.')


if __name__ == '__main__':
    main(*sys.argv[1:])
