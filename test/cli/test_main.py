import json
import logging
import re
import signal

import pytest

from support.pictures import ROOT
from support.server import completion
from vlm_genai_ros import __version__


def test_version_needs_no_verb(cli_process):
    done = cli_process('--version')
    assert (done.returncode, done.stdout) == (0, f'vlm-genai {__version__}\n')


def test_a_command_in_this_process_does_what_it_does_in_its_own(cli, cli_process, server):
    def state():
        return signal.getsignal(signal.SIGTERM), list(logging.root.handlers)

    def seen(done):
        warnings = [line for line in done.stderr.splitlines() if 'WARNING: ' in line]
        checks = json.loads(done.stdout)['checks']
        return done.returncode, checks, [line.partition('WARNING: ')[2] for line in warnings]

    # With no probabilities the threshold is idle, which is said once in a process.
    server.respond = lambda body: completion('Yes')
    check = {'check_names': '[c]', 'checks.c.question': 'Red?', 'checks.c.threshold': 0.9}
    before = state()
    first, second, alone = (
        seen(run('replay', 'sample:cat', **check, **server.parameters))
        for run in (cli, cli, cli_process)
    )
    assert first == second == alone
    assert any('threshold' in warning for warning in alone[2])
    assert state() == before


@pytest.mark.parametrize('file', ['setup.py', 'package.xml'])
def test_the_version_is_the_packages(file):
    assert re.search(r"version(?:='|>)([\d.]+)", (ROOT / file).read_text())[1] == __version__


def test_a_flag_that_takes_one_value_is_refused_twice(cli):
    done = cli('replay', 'sample:cat', '--topic', 'a', '--topic', 'b')
    assert (done.returncode, '--topic is given twice' in done.stderr) == (2, True)
