"""Package metadata. It is here and not in pyproject.toml, where it would break colcon."""

from glob import glob

from setuptools import find_packages, setup

NAME = 'vlm_genai_ros'

setup(
    name=NAME,
    version='0.1.0',
    description='Asks a vision-language model about camera frames, locally or on a server.',
    license='Apache-2.0',
    packages=find_packages(include=[NAME, f'{NAME}.*']),
    package_data={NAME: ['py.typed', '*/*.jinja', 'labelling/static/*']},
    data_files=[
        ('share/ament_index/resource_index/packages', [f'resource/{NAME}']),
        (f'share/{NAME}', ['package.xml']),
        (f'share/{NAME}/launch', glob('launch/*.launch.py')),
        (f'share/{NAME}/config', glob('config/*.*')),
    ],
    python_requires='>=3.10',
    install_requires=[
        'av',
        'backports.zstd; python_version < "3.14"',
        'charset-normalizer',
        'filelock>=3.6',
        'font-roboto',
        'httpx>=0.22',
        'jinja2>=3',
        'jsonschema>=3.2',
        'lz4',
        'mcap',
        'numpy>=1.21',
        'opencv-python-headless>=4.5',
        'pillow>=9',
        'pyyaml>=5.4',
        'regex',
        'rosbags>=0.11',
        'scipy',
        'tqdm',
    ],
    extras_require={
        # Local models: running and preparing them. None of this needs torch.
        'openvino': [
            'openvino-genai>=2026.4',
            'huggingface_hub',
            'ml_dtypes',
            'safetensors',
            'transformers>=4.50',
        ],
        # The behaviour tree leaves.
        'trees': ['py_trees'],
        # The photos behind sample:<name>.
        'samples': ['scikit-image'],
        # ROS 2 Kilted from community wheels, only for machines that have no ROS.
        'ros': [
            'cv-bridge',
            'ros-diagnostic-msgs',
            'ros-rclpy[fastrtps]',
            'ros-sensor-msgs',
            'ros-std-srvs',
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
