"""Finds the recording, or the picture in one, that a label's `source` and `file` name."""

import hashlib
import os
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from difflib import get_close_matches
from functools import cache
from pathlib import Path, PurePosixPath

from vlm_genai_ros.core.errors import InputError
from vlm_genai_ros.offline.labels.reading import NO_TIME, Label
from vlm_genai_ros.offline.labels.table import plain
from vlm_genai_ros.offline.recordings.recording import Recording
from vlm_genai_ros.settings.paths import typed_path

EVERY_SOURCE = '*'
# Label Studio puts eight hexadecimal digits before the name of each file that is uploaded to it.
_UPLOAD_PREFIX = re.compile(r'^[0-9a-f]{8}-')
# From 0 to 1. This is below difflib's default, since a hint that is a little off does no harm.
_LEAST_LIKENESS = 0.4
# Bytes. Two recordings of one name and size differ within these, and reading them is quick.
_COMPARED_BYTES = 1 << 20


@dataclass(frozen=True)
class Match:
    """A recording under one of its paths, or with a `time`, one of its pictures.

    With `last_time` too, it is a stretch of them.
    """

    recording: Recording
    path: Path
    time: float | None = None
    last_time: float | None = None


class Names:
    """All names that labels can give to these recordings and their pictures.

    A name that leads to a file from the labels file's folder, or else from the working folder,
    means that file or a copy of it. Any other name means each path that ends in it.
    """

    def __init__(self, recordings: Sequence[Recording]) -> None:
        self._recordings = recordings
        self._by_name: dict[str, list[Match]] = defaultdict(list)
        self._by_path: dict[Path, list[Match]] = defaultdict(list)
        for recording in recordings:
            for match in _matches_of(recording):
                self._by_path[match.path.resolve()].append(match)
                for name in {plain(match.path.name).casefold(), plain(match.path.stem).casefold()}:
                    self._by_name[name].append(match)
        self._find = cache(self._look_up)

    def matches(self, label: Label) -> list[Match]:
        """Return all that the label could be about."""
        folder = label.origin.absolute().parent
        if label.source in ('', EVERY_SOURCE):
            named = [Match(recording, Path()) for recording in self._recordings]
        else:
            named = self._find(label.source, folder, may_have_moved=False)
        by_time = named if label.start != NO_TIME else []
        goes_by_name = label.file and (label.start == label.end or label.last_file)
        if not goes_by_name:
            return by_time
        found = self._pictures(label, label.file, named)
        if label.last_file:
            lasts = self._pictures(label, label.last_file, named)
            found = [
                replace(first, last_time=last.time)
                for first in found
                for last in lasts
                if first.recording is last.recording
            ]
        # Beside a time, `file` counts only where the source is made of pictures.
        return found or [match for match in by_time if not match.recording.pictures]

    def hint(self, label: Label) -> str:
        """Return a sentence with the real name that is nearest to the label's, or nothing."""
        name = ''.join(_parts(label.file or label.source)[-1:]).casefold()
        nearest = get_close_matches(name, self._by_name, n=1, cutoff=_LEAST_LIKENESS)
        return f' The nearest name is {self._by_name[nearest[0]][0].path}.' if nearest else ''

    def _pictures(self, label: Label, file: str, named: list[Match]) -> list[Match]:
        folder = label.origin.absolute().parent
        name = _parts(file)[-1:]
        if label.source in ('', EVERY_SOURCE):
            found = self._find(file, folder, may_have_moved=True)
        elif _parts(label.source)[-1:] == name:
            found = named
        else:
            found = self._find('/'.join([label.source, *name]), folder, may_have_moved=False)
        return [match for match in found if match.time is not None]

    def _look_up(self, given: str, folder: Path, may_have_moved: bool) -> list[Match]:
        parts = _parts(given)
        if not parts and given != '.':
            return []
        typed = typed_path(given.replace('\\', '/'))
        # Unlike Path.exists, this does not raise for a name that is too long.
        existing = filter(os.path.exists, (folder / typed, typed))
        on_disk = next((path.resolve() for path in existing), None)
        if on_disk in self._by_path:
            return _one_each(self._by_path[on_disk])
        name = ''.join(parts[-1:])
        if name.casefold() not in self._by_name and _UPLOAD_PREFIX.match(name):
            name = _UPLOAD_PREFIX.sub('', name)
            parts = (name,)
        found = self._by_name.get(name.casefold(), [])
        found = [match for match in found if plain(match.path.name) == name] or found
        if on_disk and any(match.path.name == on_disk.name for match in found):
            return _one_each([m for m in found if _content(m.path) == _content(on_disk)])
        folders = tuple(part for part in parts[:-1] if part != '..')
        inside = _inside(found, folders)
        if may_have_moved and not inside:
            inside = _inside(found, folders[-1:])
        return _one_each(inside)


def name_for_labels(recording: Recording, labels_file: Path) -> str:
    """Return the `source` to save in a label: the path from the labels file to the recording."""
    name = (
        os.path.relpath(recording.path, labels_file.parent) if recording.path else recording.given
    )
    if not name.isprintable() or '\\' in name:
        raise InputError(f'A labels file cannot hold the name {name!r}. Rename the recording.')
    return f'../{recording.path.name}' if recording.path and name == '.' else name


def _matches_of(recording: Recording) -> Iterator[Match]:
    if not recording.path:
        yield Match(recording, Path(recording.given))
    else:
        # A link's own name counts, and so does either name of a bag that is one file in a folder.
        paths = [recording.path, Path(os.path.abspath(typed_path(recording.given)))]  # noqa: PTH100
        if len(recording.files) == 1 and not recording.pictures:
            file = recording.files[0].resolve()
            paths.append(file)
            siblings = (each for each in file.parent.iterdir() if each.suffix == file.suffix)
            if (file.parent / 'metadata.yaml').exists() and len(list(siblings)) == 1:
                paths.append(file.parent)
        if not (recording.pictures and recording.path.is_file()):
            yield from (Match(recording, path) for path in dict.fromkeys(paths))
    folder = recording.path if recording.path and recording.path.is_dir() else None
    for position, picture in enumerate(recording.pictures):
        path = folder / picture.name if folder else picture.absolute()
        yield Match(recording, path, float(position))


def _inside(matches: Sequence[Match], folders: tuple[str, ...]) -> list[Match]:
    """Return those whose folder's path ends in these folders."""
    if not folders:
        return list(matches)
    return [m for m in matches if _parts(str(m.path.parent))[-len(folders) :] == folders]


def _one_each(matches: Sequence[Match]) -> list[Match]:
    return list({(match.recording, match.time): match for match in matches}.values())


def _parts(path: str) -> tuple[str, ...]:
    return PurePosixPath(plain(path).replace('\\', '/')).parts


def _content(path: Path) -> list[tuple[int, bytes]]:
    """Return enough of a file, or of a folder's files, to tell a copy from a namesake."""
    content = []
    for file in sorted(filter(Path.is_file, path.iterdir())) if path.is_dir() else [path]:
        with file.open('rb') as opened:
            content.append(
                (file.stat().st_size, hashlib.sha256(opened.read(_COMPARED_BYTES)).digest())
            )
    return content
