"""A real server: the one that the developer names, or else `transformers serve` on loopback."""

import json
import os
import shutil
import socket
import time
from contextlib import contextmanager

from tools.harness import Process
from tools.reference import TORCH_BIN, torch_environment
from vlm_genai_ros.models.prepare import download_checkpoint
from vlm_genai_ros.settings.fields import DEFAULT_MODEL

SLOW_SERVER_MS = 120000
NAMED_URL = os.environ.get('VLM_TEST_SERVER_URL')


def named_server():
    """Return the parameters for the running server that the environment names."""
    model = os.environ.get('VLM_TEST_SERVER_MODEL')
    assert model, 'VLM_TEST_SERVER_URL needs VLM_TEST_SERVER_MODEL, the name of its model.'
    return _parameters(NAMED_URL, model)


@contextmanager
def serving(folder, precision='float32'):
    """Start `transformers serve` from the venv of `make test-server`, and yield its parameters."""
    shutil.copytree(download_checkpoint(DEFAULT_MODEL), folder)
    # The default of 17 tiles a picture takes most of a minute on two cores.
    config = folder / 'preprocessor_config.json'
    config.write_text(json.dumps(json.loads(config.read_text()) | {'do_image_splitting': False}))
    with socket.create_server(('127.0.0.1', 0)) as probe:
        port = probe.getsockname()[1]
    command = [TORCH_BIN / 'transformers', 'serve', folder, '--host', '127.0.0.1', '--port', port]
    environment = torch_environment() | {'HF_HUB_OFFLINE': '1'}
    # The checkpoint's bfloat16 is many times slower on a CPU that has to emulate it.
    command += ['--device', 'cpu', '--dtype', precision]
    process = Process(command, environment, folder.with_name('log'))
    try:
        deadline = time.monotonic() + 300
        while not _listens(port):
            assert process.popen.poll() is None and time.monotonic() < deadline, process.output
            time.sleep(0.2)
        yield _parameters(f'http://127.0.0.1:{port}/v1', str(folder))
    finally:
        process.stop()
        shutil.rmtree(folder)


def _parameters(url, model):
    return {
        'backend': 'openai-http',
        'http_server_url': url,
        'model_path': model,
        'http_timeout': SLOW_SERVER_MS,
    }


def _listens(port):
    with socket.socket() as probe:
        return probe.connect_ex(('127.0.0.1', port)) == 0
