"""What the real node does with nothing tuned."""

from support.scenes import scene


def test_a_dead_server_shows_while_nothing_is_asked(robot, server):
    robot.vlm(server.parameters | {'periodic': False})
    robot.diagnosis('is ready', 'vlm: model')
    server.close()
    robot.diagnosis('connection to the server', 'vlm: model')
    assert server.count == 0


def test_taught_checks_alone_load_no_model_and_their_file_is_found_beside(robot, taught_cat):
    arguments = ('--params-file', taught_cat / 'params.yaml', '-p', 'model_path:=never/prepared')
    robot.vlm({}, *arguments)
    states = robot.texts('/vlm/checks/cat')
    camera = robot.camera().stream(scene('cat'), 10)
    robot.wait(lambda: states[-1:] == ['yes'])
    robot.diagnosis('not needed', 'vlm: model')
    camera.image = 0 * scene('cat')
    robot.diagnosis('The picture is dark')
    assert states[-1] == 'unknown'
    robot.set('prompt', 'What is there?')
    robot.diagnosis('is not prepared', 'vlm: model')
