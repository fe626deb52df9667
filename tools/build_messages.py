"""Builds the message packages that the tests need, and that have no wheel, into this venv.

`test/messages` declares their fields. A sourced ROS has the real packages, from rosdep.
"""

import os
import shutil
import subprocess
import sys
import tempfile
from importlib.util import find_spec
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
_REQUIREMENTS = ROOT / 'requirements'
_MESSAGES = ROOT / 'test/messages'
_MANIFEST = """<package format="3"><name>{}</name><version>0.0.0</version>
<description>For tests.</description><license>Apache-2.0</license>
<maintainer email="maintainers@example.com">vlm_genai_ros maintainers</maintainer>
<export><build_type>ament_cmake</build_type></export></package>
"""


def main() -> None:
    """Build each package that cannot be imported."""
    packages = sorted(folder.parent for folder in _MESSAGES.glob('*/msg'))
    missing = [package for package in packages if not find_spec(package.name)]
    if not missing or 'system-site-packages = true' in Path(sys.prefix, 'pyvenv.cfg').read_text():
        return
    print('Building the message packages for the tests. This takes a minute or two.', flush=True)
    if any(Path(sys.prefix).glob('lib/*/site-packages/ros_jazzy_rclpy-*')):
        needs = ['-r', _REQUIREMENTS / 'messages-jazzy.txt']
    else:
        needs = ['-c', _REQUIREMENTS / 'lock.txt', '-r', _REQUIREMENTS / 'messages.txt']
    _run(sys.executable, '-m', 'pip', 'install', *needs)
    for package in missing:
        with tempfile.TemporaryDirectory() as scratch:
            source, build = (
                shutil.copytree(package, Path(scratch, package.name)),
                f'{scratch}/build',
            )
            shutil.copy(_MESSAGES / 'CMakeLists.txt', source)
            (source / 'package.xml').write_text(_MANIFEST.format(package.name))
            places = (f'-DCMAKE_{name}={sys.prefix}' for name in ('PREFIX_PATH', 'INSTALL_PREFIX'))
            options = (f'-DPython3_EXECUTABLE={sys.executable}', '-DBUILD_TESTING=OFF')
            _run('cmake', '-S', source, '-B', build, *places, *options)
            _run('cmake', '--build', build, '--parallel', os.cpu_count(), '--target', 'install')


def _run(*command: object) -> None:
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ['PATH']])
    environment = os.environ | {'PATH': path, 'AMENT_PREFIX_PATH': sys.prefix}
    words = [str(word) for word in command]
    done = subprocess.run(words, env=environment, capture_output=True, text=True, check=False)
    if done.returncode:
        sys.exit(
            f'{done.stdout[-3000:]}{done.stderr[-3000:]}\nThat failed. It needs a C++ compiler.'
        )


if __name__ == '__main__':
    main()
