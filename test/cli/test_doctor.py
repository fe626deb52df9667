import pytest

from support.server import completion


def test_a_healthy_installation(cli_process):
    done = cli_process('doctor')
    assert (done.returncode, [line[:2] for line in done.stdout.splitlines()]) == (0, ['ok'] * 4)
    assert "'Red.'" in done.stdout
    assert 'cv_bridge works' in done.stdout


def test_faults_come_with_their_fix(cli, server):
    server.script = [(401, {'error': {'message': 'Bad key'}})]
    outputs = {
        'VLM_HTTP_API_KEY': cli('doctor', **server.parameters),
        'vlm-genai prepare a/b': cli('doctor', model_path='a/b'),
        'This machine has: CPU': cli('doctor', device='GPU.9'),
    }
    assert cli('doctor', **server.parameters).returncode == 0
    server.close()
    outputs['Is the server running'] = cli('doctor', **server.parameters)
    for fix, done in outputs.items():
        assert (done.returncode, fix in done.stdout) == (1, True), done.stdout


def test_a_fallback_does_not_hide_a_dead_server(cli, server):
    server.close()
    done = cli('doctor', local_fallback=True, **server.parameters)
    assert (done.returncode, 'FAIL  Server' in done.stdout) == (1, True)
    assert 'ok    Local fallback' in done.stdout


@pytest.mark.parametrize('said', ['Red.', 'I see no picture.'])
def test_a_server_that_ignores_the_picture_fails(cli, server, said):
    server.respond = lambda body: completion(said)
    done = cli('doctor', **server.parameters)
    assert (done.returncode, 'does not see them' in done.stdout) == (1, True)
