"""Reads text files as editors and spreadsheets save them."""

import logging
import math
from pathlib import Path

from charset_normalizer import CharsetMatch, from_bytes

from vlm_genai_ros.core.errors import InputError
from vlm_genai_ros.settings.paths import typed_path

_log = logging.getLogger(__name__)
_MAX_BYTES = 16 << 20
# Any bytes can be UTF-16, and few are UTF-8 by chance. Each further code page would misread more
# of the short texts in the others.
_ENCODINGS = {'utf_8': 0, 'cp1252': 1, 'cp1251': 1, 'cp932': 1}
_ENCODINGS |= dict.fromkeys(('utf_16_le', 'utf_16_be', 'utf_16', 'utf_32'), 2)
_MOST_CHAOS = 0.2


def read_text(path: str | Path) -> str:
    """Return the file's text with plain newlines."""
    path = typed_path(path)
    try:
        with path.open('rb') as file:
            data = file.read(_MAX_BYTES + 1)
    except OSError as error:
        raise InputError(f'Cannot read {path}: {error.strerror}.') from None
    if len(data) > _MAX_BYTES:
        raise InputError(f'{path} is over {_MAX_BYTES >> 20} MiB. Is it the right file?')
    readings = from_bytes(data, cp_isolation=list(_ENCODINGS), threshold=math.inf)
    best = min((r for each in readings for r in (each, *each.submatch)), key=_rank, default=None)
    is_guess = best is not None and not best.bom and best.encoding not in ('ascii', 'utf_8')
    if best is None or '\0' in str(best) or (is_guess and best.chaos > _MOST_CHAOS):
        raise InputError(f'{path} is not text in a known encoding. Save it as UTF-8 text.')
    if is_guess:
        _log.warning('%s is not UTF-8. It is read as %s.', path, best.encoding)
    return str(best).replace('\r\n', '\n').replace('\r', '\n')


def _rank(reading: CharsetMatch) -> tuple[bool, bool, int, float, int]:
    """The library's own order takes "It's" with a curly quote for Japanese."""
    name = reading.encoding
    kind, place = _ENCODINGS[name], list(_ENCODINGS).index(name)
    # In the wrong byte order UTF-16 is tidy Chinese, which is longer in UTF-8.
    oddness = len(reading.output()) if kind == 2 else reading.chaos
    return not reading.bom, '\0' in str(reading), kind, oddness, place
