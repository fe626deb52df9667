"""The package as colcon builds it, and its launch files."""

import os
import shutil
import subprocess
import sys

import pytest
from sensor_msgs.msg import Image

from support.pictures import ROOT

# One worker, so that colcon builds once.
pytestmark = pytest.mark.xdist_group('colcon')
PROMPT = 'Answer yes or no: is "bay #3" open? It\'s $(late).'
LAUNCH = """
import sys
from launch import LaunchDescription, LaunchService
from launch.actions import IncludeLaunchDescription
from launch.launch_description_sources import PythonLaunchDescriptionSource
arguments = [argument.split(':=', 1) for argument in sys.argv[2:]]
service = LaunchService()
source = PythonLaunchDescriptionSource(sys.argv[1])
included = IncludeLaunchDescription(source, launch_arguments=arguments)
service.include_launch_description(LaunchDescription([included]))
sys.exit(service.run())
"""
BRINGUP = """
from launch import LaunchDescription
from launch.actions import DeclareLaunchArgument, IncludeLaunchDescription, LogInfo
from launch.launch_description_sources import PythonLaunchDescriptionSource
from launch.substitutions import LaunchConfiguration as Value
def generate_launch_description():
    return LaunchDescription([
        IncludeLaunchDescription(PythonLaunchDescriptionSource('{ours}')),
        DeclareLaunchArgument('params_file', default_value='nav2.yaml'),
        DeclareLaunchArgument('autostart', default_value='true'),
        LogInfo(msg=['theirs: ', Value('params_file'), ' ', Value('autostart')]),
    ])
"""


@pytest.fixture(scope='module')
def prefix(tmp_path_factory):
    workspace = tmp_path_factory.mktemp('workspace')
    command = [sys.executable, '-m', 'colcon', 'build', '--paths', ROOT]
    subprocess.run(command, cwd=workspace, check=True, capture_output=True)
    return workspace / 'install/vlm_genai_ros'


@pytest.fixture
def launch(robot, prefix):
    pytest.importorskip('launch_ros.actions', reason='launch_ros has no wheel')
    path = os.pathsep.join(filter(None, (str(prefix), os.environ.get('AMENT_PREFIX_PATH'))))

    def run(name, **arguments):
        file = prefix / 'share/vlm_genai_ros/launch' / name
        pairs = [f'{key}:={value}' for key, value in arguments.items()]
        robot.vital.append(
            robot.run(sys.executable, '-c', LAUNCH, file, *pairs, env={'AMENT_PREFIX_PATH': path})
        )

    return run


def test_colcon_installs_executables_that_run(robot, server, prefix):
    programs = prefix / 'lib/vlm_genai_ros'
    assert {p.name for p in programs.iterdir()} == {
        'vlm_node',
        'overlay_node',
        'source_node',
        'vlm-genai',
    }
    assert next(prefix.rglob('report.html.jinja'))
    records = robot.records()
    robot.start(
        programs / 'vlm_node',
        server.parameters,
        '--params-file',
        prefix / 'share/vlm_genai_ros/config/vlm.yaml',
        '-p',
        'model_path:=scripted',
    )
    robot.start(programs / 'source_node', {'source': 'sample:coffee'})
    assert robot.next(records)['result'] == 'red'


def test_the_demo_launch_with_a_namespace_an_overlay_and_an_awkward_prompt(robot, server, launch):
    records = robot.records('/r1/vlm/metadata')
    pictures = robot.listen('/r1/overlay/image', Image, lambda message: message.width, 1)
    launch(
        'demo.launch.py',
        **server.parameters,
        namespace='r1',
        prompt=PROMPT,
        frame_rate=2,
        source='sample:cat',
    )
    assert robot.next(records)['prompt'] == PROMPT
    assert robot.wait(lambda: pictures)[0] == 451


def test_launch_arguments_override_a_parameter_file(robot, server, launch, tmp_path):
    (tmp_path / 'prompt.txt').write_text('From a file')
    (tmp_path / 'p.yaml').write_text(
        '/**: {ros__parameters: {use_sim_time: true}}\n'
        'vlm: {ros__parameters: {prompt: Old, checks.c.question: "Is it red?"}}'
    )
    records = robot.records()
    launch(
        'vlm.launch.py',
        **server.parameters,
        params_file=tmp_path / 'p.yaml',
        image='/eye',
        prompt_path=tmp_path / 'prompt.txt',
        check_names='[c]',
        system_prompt='yes',
    )
    robot.camera('/eye').stream()
    record = robot.next(records)
    assert (record['prompt'], record['checks']['c']['answer']) == ('From a file', 'yes')
    assert (robot.get('system_prompt'), robot.get('use_sim_time')) == ('yes', True)


def test_a_build_with_the_systems_python_names_the_venvs(tmp_path):
    for name in ('setup.py', 'setup.cfg', 'package.xml', 'resource', 'vlm_genai_ros'):
        (shutil.copytree if (ROOT / name).is_dir() else shutil.copy)(ROOT / name, tmp_path / name)
    (tmp_path / '.venv').mkdir()
    (tmp_path / '.venv/installed.txt').touch()
    # As under a Python that is no venv's.
    build = 'import runpy, sys; sys.executable = "/usr/bin/python3"; runpy.run_path("setup.py")'
    command = [sys.executable, '-c', build, 'install_scripts', '--install-dir', 'scripts']
    subprocess.run(command, cwd=tmp_path, check=True, capture_output=True)
    assert f'{tmp_path}/.venv/bin/python' in (tmp_path / 'scripts/vlm_node').read_text()[:300]


@pytest.mark.parametrize(('made', 'distro'), [('sourced jazzy', ''), ('kilted ', 'jazzy')])
def test_a_venv_stays_what_it_was_made_as(tmp_path, made, distro):
    (tmp_path / 'installed.txt').write_text(stamp := f'{made} {tmp_path}\nolder')
    command = [sys.executable, ROOT / 'tools/setup_env.py', tmp_path, 'auto']
    env = os.environ | {'ROS_DISTRO': distro}
    done = subprocess.run(command, env=env, capture_output=True, text=True, check=False)
    assert (done.returncode, 'was made for ROS' in done.stderr) == (1, True)
    assert [file.read_text() for file in tmp_path.iterdir()] == [stamp]


def test_a_launch_file_that_is_included_after_ours_keeps_its_defaults(
    robot, server, launch, prefix
):
    records, ours = robot.records(), prefix / 'share/vlm_genai_ros/launch/vlm.launch.py'
    (bringup := robot.folder / 'bringup.launch.py').write_text(BRINGUP.format(ours=ours))
    launch(bringup, **server.parameters, prompt='P')
    robot.camera().stream()
    assert robot.next(records)['prompt'] == 'P'
    assert 'theirs: nav2.yaml true' in robot.vital[0].output
