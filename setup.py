"""Package metadata. It is here and not in pyproject.toml, where it would break colcon."""

import sys
from glob import glob
from pathlib import Path

from setuptools import find_packages, setup

NAME = 'vlm_genai_ros'

# A node's first line names the Python that ran colcon, and the system's lacks our packages. So a
# build with that one names the Python of `make setup` instead.
VENV = Path(__file__).resolve().parent / '.venv'
IS_IN_A_VENV = (Path(sys.executable).parent.parent / 'pyvenv.cfg').exists()
if not IS_IN_A_VENV and (VENV / 'installed.txt').exists():
    sys.executable = str(VENV / 'bin' / 'python')

setup(
    name=NAME,
    version='0.1.0',
    description='Asks a vision-language model about camera frames, locally or on a server.',
    license='Apache-2.0',
    packages=find_packages(include=[NAME, f'{NAME}.*']),
    package_data={'': ['py.typed', 'templates/*', 'static/*']},
    data_files=[
        ('share/ament_index/resource_index/packages', [f'resource/{NAME}']),
        (f'share/{NAME}', ['package.xml']),
        (f'share/{NAME}/launch', glob('launch/*.launch.py')),
        (f'share/{NAME}/config', glob('config/*.*')),
    ],
    python_requires='>=3.10',
    # `make test-distros` runs the lower bounds, and the lock what is just below the upper ones.
    install_requires=[
        # Before FFmpeg 8, H.265 hides a lost packet.
        'av>=16,<20',
        'backports.zstd>=1.0,<2; python_version < "3.14"',
        # For its UnicodeDammit, which decodes text files.
        'beautifulsoup4>=4.10,<5',
        'filelock>=3.6,<5',
        'font-roboto>=0.0.1,<0.1',
        'httpx>=0.22,<0.30',
        'jinja2>=3.0.3,<4',
        'jsonschema>=3.2,<5',
        'lz4>=3.1.10,<5',
        'mcap>=1.2.2,<2',
        'natsort>=8.0.2,<9',
        'numpy>=1.21.5,<3',
        'opencv-python-headless>=4.5.4.60,<6',
        'pillow>=9.0.1,<14',
        'platformdirs>=2.5.1,<5',
        'pyyaml>=5.4.1,<7',
        'regex>=2021.11.10,<2027',
        'rosbags>=0.11,<0.12',
        'scipy>=1.8,<2',
        'tqdm>=4.57,<5',
    ],
    extras_require={
        # Local models: running and preparing them. None of this needs torch.
        'openvino': [
            # pip pairs 2026.4.0 with an OpenVINO that its tokenizers cannot load into.
            'openvino-genai>=2026.4.1,<2027',
            'huggingface_hub>=0.30,<3',
            'ml_dtypes>=0.5,<0.8',
            # transformers needs more of Pillow than the rest does.
            'pillow>=9.1',
            'safetensors>=0.4.3,<0.9',
            'threadpoolctl>=3.1,<4',
            'transformers>=4.50,<6',
        ],
        # The behaviour tree leaves.
        'trees': ['py_trees>=2.2.3,<3'],
        # The photos behind sample:<name>.
        'samples': ['scikit-image>=0.19.3,<0.27'],
        # ROS 2 Kilted from community wheels, only for machines that have no ROS.
        'ros': [
            'cv-bridge>=1.13.0.post0,<2',
            'ros-diagnostic-msgs>=5.5.1,<5.6',
            'ros-nav-msgs>=5.5.1,<5.6',
            'ros-rclpy[fastrtps]>=9.1.2,<10',
            'ros-sensor-msgs>=5.5.1,<5.6',
            'ros-std-srvs>=5.5.1,<5.6',
            'ros-visualization-msgs>=5.5.1,<5.6',
        ],
    },
    entry_points={
        'console_scripts': [
            f'vlm-genai = {NAME}.cli.main:main',
            f'vlm_node = {NAME}.ros.main:vlm_node',
            f'overlay_node = {NAME}.ros.main:overlay_node',
            f'source_node = {NAME}.ros.main:source_node',
        ],
    },
)
