"""The package as colcon builds it, and its launch files."""

import os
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
