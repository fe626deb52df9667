"""What the launch files start. `test_packaging.py` runs them where launch is installed."""

import pytest

from support.pictures import ROOT
from vlm_genai_ros.core.errors import InputError
from vlm_genai_ros.ros.launching import is_launched_directly, plan_launch
from vlm_genai_ros.settings.configuration import at_startup

DEFAULT = str(ROOT / 'config/vlm.yaml')
NAV2 = 'amcl: {ros__parameters: {alpha1: 0.2}}\nmap_server: {ros__parameters: {frame_id: map}}\n'


def settings(plan):
    return at_startup(plan.nodes[0].parameters)


@pytest.mark.parametrize('text', [NAV2, NAV2 + '/**: {ros__parameters: {robot_radius: 0.3}}'])
def test_another_packages_file_is_left_alone_in_a_bringup(tmp_path, text):
    (file := tmp_path / 'nav2.yaml').write_text(text)
    given = {'params_file': str(file), 'autostart': 'True', 'use_sim_time': 'true', 'map': 'x'}
    plan = plan_launch(given, DEFAULT, is_included=True)
    assert settings(plan).prompt == settings(plan_launch({}, DEFAULT, False)).prompt != ''
    assert (settings(plan).use_sim_time, len(plan.warnings)) == (True, 1)
    file.write_text(f'{text}\nvlm: {{ros__parameters: {{prompt: Shared}}}}')
    assert settings(plan_launch(given, DEFAULT, is_included=True)).prompt == 'Shared'


def test_a_wrong_file_on_our_own_launch_line_is_refused(tmp_path):
    (file := tmp_path / 'nav2.yaml').write_text(NAV2)
    with pytest.raises(InputError, match='has no "ros__parameters:" under'):
        plan_launch({'params_file': str(file)}, DEFAULT, is_included=False)


def test_checks_and_cameras_are_arguments_and_a_near_miss_is_pointed_out():
    given = {
        'check_names': '[door]',
        'checks.door.question': 'Is door #3: open?',
        'checks.door.threshold': '0.9',
        'checks.door.region': '[0, 0, 0.5, 1]',
        'camera_names': '[front]',
        'cameras.front.rotation': '90',
        'launch-prefix': 'nice',
        **dict.fromkeys(('promt', 'checks.door.treshold', 'check.door.confirm', 'map'), 'x'),
    }
    plan = plan_launch(given, DEFAULT, False)
    (camera,) = settings(plan).active_cameras().values()
    door = camera.checks['door']
    assert (door.question, door.threshold, door.region) == (
        'Is door #3: open?',
        0.9,
        (0, 0, 0.5, 1),
    )
    assert camera.rotation == 90
    meant = ('prompt?', 'checks.door.threshold', 'checks?', 'map is not used')
    assert [word in text for word, text in zip(meant, plan.warnings, strict=True)] == [True] * 4


def test_tf_can_be_in_the_namespace():
    plans = (plan_launch(given, DEFAULT, False) for given in ({}, {'namespaced_tf': 'true'}))
    assert [plan.nodes[0].remappings[1:] for plan in plans] == [
        [],
        [('/tf', 'tf'), ('/tf_static', 'tf_static')],
    ]


def test_the_demos_camera_sends_what_the_node_listens_to():
    plan = plan_launch({'image_transport': 'compressed', 'image': '/eye'}, DEFAULT, False, True)
    assert [(n.image, n.parameters['image_transport']) for n in plan.nodes] == [
        ('/eye', 'compressed')
    ] * 3


@pytest.mark.parametrize(
    ('words', 'is_ours'),
    [
        ('vlm_genai_ros vlm.launch.py image:=/eye', True),
        ('-d vlm_genai_ros vlm.launch.py', True),
        (f'{ROOT}/launch/vlm.launch.py', True),
        ('link.launch.py', True),
        ('my_robot vlm.launch.py', False),
        ('vlm.launch.py', False),
        ('my_robot bringup.launch.py vlm:=launch/vlm.launch.py', False),
    ],
)
def test_a_users_launch_file_may_have_the_name_of_ours(tmp_path, monkeypatch, words, is_ours):
    ours = ROOT / 'launch/vlm.launch.py'
    monkeypatch.chdir(tmp_path)
    (tmp_path / 'vlm.launch.py').touch()
    (tmp_path / 'link.launch.py').symlink_to(ours)
    assert is_launched_directly(str(ours), ['ros2', 'launch', *words.split()]) == is_ours
