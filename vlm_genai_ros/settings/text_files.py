"""Reads text files as editors and spreadsheets save them."""

import codecs
import logging
from pathlib import Path

from vlm_genai_ros.core.errors import InputError
from vlm_genai_ros.settings.paths import typed_path

_log = logging.getLogger(__name__)
_MAX_BYTES = 16 << 20


def read_text(path: str | Path) -> str:
    """Return the file's text with plain newlines."""
    # The import is slow, and most runs read no text file.
    from bs4.dammit import UnicodeDammit

    path = typed_path(path)
    try:
        with path.open('rb') as file:
            data = file.read(_MAX_BYTES + 1)
    except OSError as error:
        raise InputError(f'Cannot read {path}: {error.strerror}.') from None
    if len(data) > _MAX_BYTES:
        raise InputError(f'{path} is over {_MAX_BYTES >> 20} MiB. Is it the right file?')
    if data in (b'', codecs.BOM_UTF8, codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE):
        return ''
    # A byte order mark decides. Without one, what is not UTF-8 is taken for Windows-1252.
    decoded = UnicodeDammit(data, user_encodings=['utf-8', 'windows-1252'])
    text = decoded.unicode_markup or ''
    encoding = decoded.original_encoding or 'utf-8'
    if '\0' in text or decoded.contains_replacement_characters:
        raise InputError(
            f'{path} is not text in UTF-8, Windows-1252, or UTF-16 with a byte order mark. '
            'Save it as UTF-8 text.'
        )
    if not encoding.startswith('utf'):
        _log.warning('%s is read as %s. If that is wrong, save it as UTF-8.', path, encoding)
    return text.replace('\r\n', '\n').replace('\r', '\n')
