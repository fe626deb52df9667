"""Finds the spaces that come with YAML copied from a web page, and that YAML takes for letters."""

import re
import unicodedata
from itertools import pairwise
from pathlib import Path

import yaml

from vlm_genai_ros.core.errors import InputError

_ODD = re.compile('[\u00a0\u1680\u2000-\u200b\u202f\u205f\u3000]')


def refuse_odd_spaces(text: str, path: str | Path) -> None:
    """Refuse one that stands for a plain space of the layout. Values and comments may have any."""
    if not _ODD.search(text):
        return
    try:
        tokens = list(yaml.scan(_ODD.sub(' ', text + '\n'), yaml.BaseLoader))
    except yaml.YAMLError:
        # Then they are not the cause, as in the French "Attention : danger".
        return
    for before, after in pairwise(tokens):
        assert before.start_mark and before.end_mark and after.start_mark
        gap = (text + '\n')[before.end_mark.index : after.start_mark.index]
        if isinstance(before, yaml.ScalarToken) and before.plain:
            # At the end of a line it is the last letter of the value.
            gap = re.sub(r'\A[^\S\n]+(?=\n)', '', gap)
        if isinstance(before, yaml.ScalarToken) and before.style in ('|', '>'):
            # The indentation of a block's lines is inside its token.
            lines = text[before.start_mark.index : before.end_mark.index].split('\n')
            _refuse('\n'.join(line[:1] for line in lines), before.start_mark.line, path)
        _refuse(re.sub('#.*', '', gap), before.end_mark.line, path)


def _refuse(layout: str, lines_before: int, path: str | Path) -> None:
    if found := _ODD.search(layout):
        line = lines_before + layout.count('\n', 0, found.start()) + 1
        name = unicodedata.name(found[0]).lower()
        raise InputError(
            f'{path}, line {line}: not valid YAML: it has a {name} (U+{ord(found[0]):04X}), as '
            'text from a web page often does. Replace each with a plain space.'
        )
