"""The real scout in the real node, beside a scripted server."""

from support.scenes import scene, seeing_server

CAT = {'check_names': ['cat'], 'checks.cat.question': 'Is there a cat?'}


def test_a_taught_check_follows_the_camera_while_the_model_is_stuck(
    robot, server, taught_cat, valid
):
    server.gate.clear()
    flags = [word for k, v in server.parameters.items() for word in ('-p', f'{k}:={v}')]
    node, records = robot.vlm(
        {}, '--params-file', taught_cat / 'params.yaml', *flags, '-p', 'prompt:=P'
    )
    states, camera = robot.texts('/vlm/checks/cat'), robot.camera().stream(scene('rocket', 35))
    robot.wait(lambda: 'no' in states)
    camera.image = scene('cat', 35)
    robot.wait(lambda: 'yes' in states)
    assert {valid(record)['by'] for record in records} == {'scout'}
    assert int(robot.diagnosis('Looking', 'vlm: scout')['frames_seen']) > 0
    refusal = robot.set('checks.cat.question', 'Is there a dog?')
    assert (refusal.successful, 'checks.cat.taught' in refusal.reason) == (False, True)
    assert robot.next(records)['checks']['cat']['state'] == 'yes'
    assert node.stop() == 0


def test_catch_can_be_turned_on_and_finds_a_frame_between_two_looks(robot, server, valid):
    _, records = robot.vlm({**seeing_server(server), **CAT, 'frame_rate': 0.2})
    assert robot.set('checks.cat.catch', True).successful
    camera = robot.camera().matched()
    for second, name in enumerate(['rocket', 'coffee', 'cat', 'rocket', 'coffee', 'rocket']):
        camera.send(scene(name), 100 + second)
        seen = str(second + 1)
        robot.wait(lambda seen=seen: robot.health.get('vlm: scout', {}).get('frames_seen') == seen)
    robot.wait(lambda: len(records) == 2)
    assert [(valid(r)['timestamp_seconds'], r['checks']['cat']['state']) for r in records] == [
        (100, 'no'),
        (102, 'yes'),
    ]


def test_without_a_scout_the_node_says_what_to_run(robot, server, tmp_path):
    bare = {'XDG_CACHE_HOME': str(tmp_path)}
    robot.vlm({**server.parameters, **CAT}, env=bare)
    assert 'vlm-genai prepare scout' in robot.set('checks.cat.catch', True).reason
    needy = robot.start(
        'vlm_node', {**server.parameters, **CAT, 'checks.cat.catch': True}, env=bare
    )
    assert (needy.popen.wait(60), 'vlm-genai prepare scout' in needy.output) == (2, True)
