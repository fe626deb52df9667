"""Creates a venv, once. It needs only the standard library.

With a ROS distribution sourced, the venv sees the system's packages and leaves its NumPy, OpenCV
and cv_bridge alone. Otherwise ROS comes from wheels.
"""

import hashlib
import os
import platform
import re
import shutil
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
REQUIREMENTS = ROOT / 'requirements'
_TOOLS = ('-r', REQUIREMENTS / 'dev.txt')
_LIST_NEEDS = """
from importlib.metadata import requires
from importlib.util import find_spec
for line in requires('vlm_genai_ros'):
    need, _, marker = line.partition(';')
    if 'extra' not in marker:
        if not (need.startswith('opencv') and find_spec('cv2')):
            print(line)
    elif '"ros"' not in marker.replace("'", '"'):
        print(need)
if find_spec('numpy'):
    import numpy
    print(f'numpy=={numpy.__version__}')
"""


def main(folder: str, flavour: str) -> None:
    """Set up `folder` as `auto`, `kilted`, `jazzy`, `jammy` or `torch`, unless it is current."""
    if sys.version_info < (3, 10):  # noqa: UP036
        sys.exit('Python 3.10 or later is needed. Run, for example: make PYTHON=python3.12')
    venv, distro = Path(folder).resolve(), os.environ.get('ROS_DISTRO', '')
    stamp = venv / 'installed.txt'
    found = stamp.read_text() if stamp.exists() else ''
    if flavour == 'auto':
        flavour = 'sourced' if distro else 'kilted'
    needed = flavour, distro * (flavour == 'sourced')
    # A venv stays what it was made as, whatever this shell has sourced.
    flavour, distro, place = found.partition('\n')[0].split(' ', 2) if found else (*needed, '')
    own = (
        ['torch.txt']
        if flavour == 'torch'
        else ['../setup.py', 'dev.txt', 'lock.txt', 'jazzy.txt', 'jammy.txt']
    )
    contents = b''.join((REQUIREMENTS / name).read_bytes() for name in own)
    wanted = f'{flavour} {distro} {venv}\n{hashlib.sha256(contents).hexdigest()}'
    if found == wanted and needed in ((flavour, distro), ('kilted', '')):
        return
    if needed != (flavour, distro):
        made = (
            f'ROS {distro}. Source that' if distro else 'ROS from wheels. Use a shell without ROS'
        )
        sys.exit(f'{folder} was made for {made}, or delete {folder} to make it anew.')
    _check_machine(flavour)
    if found and place != str(venv):
        print(f'{folder} has been moved, so it is made anew.', flush=True)
        shutil.rmtree(venv)
    print(f'Setting up {folder}. The first time takes a few minutes.', flush=True)
    if not (venv / 'bin' / 'pip').exists():
        system = ['--system-site-packages'] * (flavour == 'sourced')
        _step('Creating the venv', sys.executable, '-m', 'venv', venv, *system)
    _install(venv, flavour)
    stamp.write_text(wanted)


def _check_machine(flavour: str) -> None:
    if flavour == 'sourced' and not find_spec('rclpy'):
        sys.exit(
            f'ROS is sourced, but {sys.executable} has no rclpy. Add PYTHON=/usr/bin/python3.'
        )
    has_wheels = (sys.platform, platform.machine()) == ('linux', 'x86_64')
    if flavour in ('kilted', 'jazzy', 'jammy') and not (has_wheels and sys.version_info < (3, 14)):
        sys.exit(
            'ROS wheels need x86-64 Linux and Python 3.10 to 3.13. Source a ROS distribution.'
        )
    if flavour == 'jammy' and sys.version_info >= (3, 11):
        sys.exit("Ubuntu 22.04's packages need Python 3.10. Name it with PYTHON310.")


def _install(venv: Path, flavour: str) -> None:
    if flavour == 'torch':
        _pip(venv, 'Installing torch', '-r', REQUIREMENTS / 'torch.txt')
    elif flavour == 'kilted':
        lock, package = REQUIREMENTS / 'lock.txt', f'{ROOT}[openvino,samples,ros]'
        _update_pip(venv)
        _pip(venv, 'Installing the packages', '-c', lock, *_TOOLS, '-e', package)
    elif flavour == 'jazzy':
        ros, package = REQUIREMENTS / 'jazzy.txt', f'{ROOT}[openvino,samples]'
        _update_pip(venv)
        _pip(venv, 'Installing the packages', '-r', ros, *_TOOLS, '-e', package)
    elif flavour == 'jammy':
        _imitate_jammy(venv)
        needs = _install_beside_system(venv)
        _pip(venv, 'Going down to the lower bounds', '--no-warn-conflicts', *_lowest(needs))
    else:
        _install_beside_system(venv)


def _update_pip(venv: Path) -> None:
    # Ubuntu 22.04's pip searches for hours, and installs the way that puts commands out of bin/.
    _pip(venv, 'Updating pip', 'pip>=24.2', 'setuptools>=64,<80')


def _install_beside_system(venv: Path) -> list[str]:
    """Install the package and what the system lacks for it. Return all that it needs."""
    _update_pip(venv)
    _pip(venv, 'Installing the package', '--use-pep517', '--no-deps', '-e', ROOT)
    needs = _step('Looking at what the system has', venv / 'bin/python', '-c', _LIST_NEEDS)
    options = ('--no-warn-conflicts', '--prefer-binary', *_TOOLS)
    _pip(venv, 'Installing what the system lacks', *options, *needs.splitlines())
    return needs.splitlines()


def _imitate_jammy(venv: Path) -> None:
    """Give the venv Ubuntu 22.04's pip, its packages from outside, and ROS from wheels."""
    system = venv.with_name(f'{venv.name}-system')
    link = venv / 'lib/python3.10/site-packages/system.pth'
    if link.exists():
        return
    shutil.rmtree(system, ignore_errors=True)
    _pip(
        venv, "Installing Ubuntu 22.04's pip", 'pip==22.0.2', 'setuptools==59.6.0', 'wheel==0.37.1'
    )
    # This PyYAML has no wheel, and builds only without today's Cython.
    options = ('--no-build-isolation', '--target', system, '-r', REQUIREMENTS / 'jammy.txt')
    _pip(venv, "Installing Ubuntu 22.04's packages", *options)
    link.write_text(f'{system}\n')
    lines = (REQUIREMENTS / 'jazzy.txt').read_text().splitlines()
    _pip(venv, 'Installing ROS', *(line for line in lines if line.startswith('ros-')))
    _pip(venv, 'Installing cv_bridge', '--no-deps', 'cv-bridge')


def _lowest(needs: list[str]) -> list[str]:
    """Pin each need to its lower bound. Of two for one package, the extra's is the later."""
    found = (re.match(r'([\w.-]+).*?[>=]=([\w.]+)', need) for need in needs)
    pins = {match[1]: match[2] for match in found if match}
    return [f'{name}=={version}' for name, version in pins.items()]


def _pip(venv: Path, title: str, *words: object) -> None:
    _step(
        title, venv / 'bin/python', '-m', 'pip', 'install', '--disable-pip-version-check', *words
    )


def _step(title: str, *command: object) -> str:
    """Say what is being done, and show its output only if it fails."""
    print(f'  {title}', flush=True)
    words = [str(word) for word in command]
    done = subprocess.run(words, capture_output=True, text=True, errors='replace', check=False)
    if done.returncode:
        print(done.stdout, done.stderr, sep='', file=sys.stderr)
        sys.exit('The set-up failed: see the output above. Running make again continues it.')
    return done.stdout


if __name__ == '__main__':
    main(*sys.argv[1:])
