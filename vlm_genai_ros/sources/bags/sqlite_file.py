"""rosbag2's sqlite3 files. SQLite itself reads those that rosbags cannot."""

import shutil
import sqlite3
import tempfile
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

from rosbags import rosbag2

from vlm_genai_ros.sources.bags.indexed_file import IndexedFile
from vlm_genai_ros.sources.bags.storage import (
    CUT_SHORT,
    Damage,
    Message,
    Storage,
    Topic,
    ros2_type,
)

_DAMAGED = Damage('has damaged pages')
# So many unreadable rows in a row are taken for the end of the file.
_MOST_BAD_ROWS = 20_000
_NEXT_ROW = 'SELECT id, topic_id, timestamp, data FROM messages WHERE id >= ? ORDER BY id LIMIT 1'


def sqlite_file(path: Path) -> Storage:
    """Open a `.db3` file."""
    return IndexedFile(path, _reader, _recover)


def _reader(path: Path) -> rosbag2.Reader:
    if _has_log(path) or _whole_pages(path):
        raise ValueError('rosbags ignores the log, and reads zeros past the end of the file')
    return rosbag2.Reader(path)


def _has_log(path: Path) -> bool:
    log = Path(f'{path}-wal')
    return log.exists() and log.stat().st_size > 0


def _whole_pages(path: Path) -> tuple[int, int] | None:
    """Return the count and size of the pages that are left, if the file was cut short."""
    with path.open('rb') as file:
        header = file.read(32)
    size = int.from_bytes(header[16:18], 'big')
    size = 65536 if size <= 1 else size
    pages = path.stat().st_size // size
    return (pages, size) if pages < int.from_bytes(header[28:], 'big') else None


def _recover(path: Path) -> Iterator[Message | Damage]:
    cut = _whole_pages(path)
    with tempfile.TemporaryDirectory() as scratch:
        address = f'{path.resolve().as_uri()}?immutable=1'
        if cut or _has_log(path):
            # SQLite recovers its log by writing, and needs whole pages, so it gets a copy.
            copy = Path(shutil.copyfile(path, Path(scratch, 'copy.db3')))
            address = copy.as_uri()
            if _has_log(path):
                shutil.copyfile(f'{path}-wal', f'{copy}-wal')
            if cut:
                with copy.open('r+b') as file:
                    file.truncate(cut[0] * cut[1])
                    file.seek(28)
                    file.write(cut[0].to_bytes(4, 'big'))
        with closing(sqlite3.connect(address, uri=True, check_same_thread=False)) as database:
            yield from _rows(database, CUT_SHORT if cut else _DAMAGED)
    if cut:
        yield CUT_SHORT


def _rows(database: sqlite3.Connection, damage: Damage) -> Iterator[Message | Damage]:
    try:
        listed = database.execute('SELECT id, name, type, serialization_format FROM topics')
        topics = {key: Topic(name, ros2_type(kind), form) for key, name, kind, form in listed}
    except (sqlite3.Error, TypeError):
        yield damage
        return
    # Row by row, since a scan stops short of the damage, and cannot go on behind it.
    key = failures = 0
    while failures < _MOST_BAD_ROWS:
        try:
            if not (row := database.execute(_NEXT_ROW, (key,)).fetchone()):
                return
            message = Message(topics[row[1]], int(row[2]), row[3])
        except (sqlite3.Error, KeyError, TypeError, ValueError):
            key = key + 1
            failures = failures + 1
            if failures == 1:
                yield damage
        else:
            key = max(row[0], key) + 1
            failures = 0
            yield message
