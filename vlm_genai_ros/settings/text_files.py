"""Reads text files as editors and spreadsheets save them."""

import codecs
import logging
from pathlib import Path

from vlm_genai_ros.core.errors import InputError
from vlm_genai_ros.settings.paths import typed_path

_log = logging.getLogger(__name__)
_MAX_BYTES = 16 << 20


def read_text(path: str | Path) -> str:
    """Return the file's text with plain newlines, from UTF-8, UTF-16 or Windows-1252."""
    path = typed_path(path)
    try:
        with path.open('rb') as file:
            data = file.read(_MAX_BYTES + 1)
    except OSError as error:
        raise InputError(f'Cannot read {path}: {error.strerror}.') from None
    if len(data) > _MAX_BYTES:
        raise InputError(f'{path} is over {_MAX_BYTES >> 20} MiB. Is it the right file?')
    try:
        text = _decode(data, path)
    except UnicodeError:
        text = '\0'
    if '\0' in text:
        raise InputError(f'{path} is not a text file. Save it as UTF-8 text.')
    return text.replace('\r\n', '\n').replace('\r', '\n')


def _decode(data: bytes, path: Path) -> str:
    if data.startswith((codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE)):
        return data.decode('utf-32')
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return data.decode('utf-16')
    if b'\0' in data[:2]:
        return data.decode('utf-16-be' if data[0] == 0 else 'utf-16-le')
    try:
        return data.decode('utf-8-sig')
    except UnicodeError:
        _log.warning('%s is not UTF-8, so it is read as Windows-1252.', path)
        return data.decode('cp1252')
