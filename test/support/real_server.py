"""`transformers serve` on loopback, from the venv that `make test-server` sets up."""

import json
import shutil
import socket
import time
from contextlib import contextmanager

from tools.harness import Process
from tools.reference import TORCH_BIN, torch_environment
from vlm_genai_ros.models.prepare import download_checkpoint
from vlm_genai_ros.settings.fields import DEFAULT_MODEL

SLOW_SERVER_MS = 120000


@contextmanager
def serving(folder, precision='float32'):
    """Yield the parameters that point a node at the server."""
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
        yield {
            'backend': 'openai-http',
            'http_server_url': f'http://127.0.0.1:{port}/v1',
            'model_path': str(folder),
            'http_timeout': SLOW_SERVER_MS,
        }
    finally:
        process.stop()
        shutil.rmtree(folder)


def _listens(port):
    with socket.socket() as probe:
        return probe.connect_ex(('127.0.0.1', port)) == 0
