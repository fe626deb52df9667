import re

import pytest

from support.pictures import ROOT
from vlm_genai_ros import __version__


def test_version_needs_no_verb(cli):
    done = cli('--version')
    assert (done.returncode, done.stdout) == (0, f'vlm-genai {__version__}\n')


@pytest.mark.parametrize('file', ['setup.py', 'package.xml'])
def test_the_version_is_the_packages(file):
    assert re.search(r"version(?:='|>)([\d.]+)", (ROOT / file).read_text())[1] == __version__
