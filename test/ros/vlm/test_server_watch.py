"""The real node, with a server that it asks only on demand."""


def ask_once(robot):
    send, answers = robot.asker()
    robot.camera().stream()
    send({'question': 'What colour?'})
    assert robot.wait(lambda: answers)[0]['result'] == 'red'


def test_a_good_answer_outweighs_a_refused_list_and_an_outage_still_shows(robot, server):
    server.models_status = 401
    robot.vlm(server.parameters | {'periodic': False})
    robot.diagnosis('401', 'vlm: model')
    ask_once(robot)
    robot.diagnosis('is ready', 'vlm: model')
    # Each look is a connection, and its result is reported before the next one starts.
    before = server.connections
    robot.wait(lambda: server.connections >= before + 2)
    assert robot.health['vlm: model']['level'] == robot.health['vlm: camera']['level'] == 0
    server.close()
    robot.diagnosis('connection to the server', 'vlm: model')


def test_a_server_that_stops_listing_shows_after_a_good_answer(robot, server):
    robot.vlm(server.parameters | {'periodic': False})
    robot.wait(lambda: server.connections >= 2)
    ask_once(robot)
    server.models_status = 503
    assert robot.diagnosis('503', 'vlm: model')['level'] == 2
