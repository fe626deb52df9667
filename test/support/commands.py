"""Runs vlm-genai as a user would, in this process or in one of its own."""

import logging
import os
import signal
import subprocess
import sys
import warnings
from contextlib import ExitStack
from unittest import mock

import pytest

from vlm_genai_ros.cli.main import main
from vlm_genai_ros.core.log import ThrottledLog

_PATIENCE = 900


def words_of(*arguments, **values):
    """Return a command line, with keywords as -p assignments."""
    pairs = [word for k, v in values.items() for word in ('-p', f'{k.replace("__", ".")}:={v}')]
    return [*map(str, arguments), *pairs]


def in_new_process(*arguments, **values):
    command = [sys.executable, '-m', 'vlm_genai_ros', *words_of(*arguments, **values)]
    return _checked(subprocess.run(command, capture_output=True, text=True, timeout=_PATIENCE))


def in_this_process(capfd, /, *arguments, **values):
    """Give the command the state of a new process, and take back what it changes."""
    words = words_of(*arguments, **values)
    capfd.readouterr()
    with ExitStack() as stack:
        stack.enter_context(mock.patch.dict(os.environ))
        # pytest's handlers would keep the command from setting up its own.
        stack.enter_context(mock.patch.object(logging.root, 'handlers', []))
        stack.callback(logging.root.setLevel, logging.root.level)
        logging.root.setLevel(logging.WARNING)
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGALRM):
            stack.callback(signal.signal, number, signal.getsignal(number))
        signal.signal(signal.SIGALRM, lambda *_: pytest.fail(f'vlm-genai {words} hangs.'))
        signal.alarm(_PATIENCE)
        stack.callback(signal.alarm, 0)
        _forget_warnings()
        stack.callback(_forget_warnings)
        raised = stack.enter_context(warnings.catch_warnings(record=True))
        for hidden_by_default in (DeprecationWarning, PendingDeprecationWarning, ResourceWarning):
            warnings.simplefilter('ignore', hidden_by_default)
        try:
            status = main(words)
        except SystemExit as end:
            status = end.code
    out, errors = capfd.readouterr()
    errors += ''.join(f'{warning.category.__name__}: {warning.message}\n' for warning in raised)
    return _checked(subprocess.CompletedProcess(words, status, out, errors))


def _forget_warnings():
    """Let the warnings that are given once in a process be given again."""
    for path, module in list(sys.modules.items()):
        if path.startswith('vlm_genai_ros.'):
            for name, value in list(vars(module).items()):
                if isinstance(value, ThrottledLog):
                    setattr(module, name, ThrottledLog(logging.getLogger(path)))
                elif 'warn' in name and hasattr(value, 'cache_clear'):
                    value.cache_clear()


def _checked(done):
    assert 'Traceback' not in done.stderr, done.stderr
    return done
