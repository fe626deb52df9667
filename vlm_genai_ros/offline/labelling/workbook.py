"""The labels of the recordings on a page: how each check stands, and each change to them."""

import threading
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from vlm_genai_ros.core.boxes import WHOLE_PICTURE
from vlm_genai_ros.core.errors import InputError
from vlm_genai_ros.offline.labelling.corrections import Click, Edits, edits_for
from vlm_genai_ros.offline.labelling.previews import FrameKey, Previews
from vlm_genai_ros.offline.labelling.progress import CheckProgress, StreamProgress
from vlm_genai_ros.offline.labelling.skips import Skips
from vlm_genai_ros.offline.labelling.standing import Standing, standing_of
from vlm_genai_ros.offline.labelling.things import Thing, check_things, edits_for_things
from vlm_genai_ros.offline.labels.editing import Change, LabelFile
from vlm_genai_ros.offline.labels.label_set import LabelSet
from vlm_genai_ros.offline.labels.marks import Mark, marks_of
from vlm_genai_ros.offline.labels.matching import Names, name_for_labels
from vlm_genai_ros.offline.labels.reading import Label

_NO_SUCH_FRAME = 'There is no such frame or answer. Load the page again.'


@dataclass(frozen=True)
class _Counted:
    """A check's progress and standing, with all that they were counted from."""

    inputs: object
    progress: CheckProgress
    standing: Standing


class Workbook:
    """Any thread may call it. It follows the file, which other programs may change too."""

    def __init__(self, previews: Previews, file: LabelFile) -> None:
        self.file = file
        self._previews = previews
        self._recordings = list(dict.fromkeys(stream.recording for stream in previews.all))
        self._settings = self._recordings[0].settings
        self._names = Names(self._recordings)
        self._sources = {each: name_for_labels(each, file.path) for each in self._recordings}
        self._skips = Skips(file, self._sources)
        # The numbers of each check's streams. A check with none is not on the page.
        self.checks: dict[str, list[int]] = {}
        for name in self._settings.check_names:
            if numbers := [n for n, stream in enumerate(previews.all) if name in stream.checks]:
                self.checks[name] = numbers
        self._rows = file.labels()
        self._labels = self._label_set(self._rows)
        self._counted: dict[str, _Counted] = {}
        self._changes: list[Change] = []
        self._lock = threading.RLock()

    def progress(self, check: str) -> CheckProgress:
        """Return a check's frames and labels as they are now."""
        return self._count(check).progress

    def standings(self) -> list[Standing]:
        """Return how far each check has come."""
        return [self._count(check).standing for check in self.checks]

    def answer(
        self,
        check: str,
        stream: int,
        frames: range,
        answer: str,
        click: Click | None = None,
        shown: Collection[str] | None = None,
    ) -> int:
        """Save an answer about a frame or a stretch, and return the number that undoes it.

        It replaces only the answers that its tab has `shown` for these frames.
        """
        with self._lock, self.file.locked():
            progress = self.progress(check)
            own = self._stream_with(progress, stream, frames)
            if answer not in progress.answers:
                raise InputError(_NO_SUCH_FRAME)
            if click:
                _check_click(click, frames, progress.check.region)
            if shown is not None:
                _check_all_was_shown(own, frames, {answer, *shown})
            said = self._said(own, check, answer)
            return self._save(edits_for(own, frames, said, click, progress.absent))

    def mark(
        self,
        check: str,
        key: FrameKey,
        things: Sequence[Thing],
        shown: Collection[str] | None = None,
        seen: Collection[Mark] | None = None,
    ) -> int:
        """Save all the things of a frame in one step, and return the number that undoes it.

        It replaces only the answers that its tab has `shown`, and the things that it has `seen`.
        """
        stream, index = key
        frames = range(index, index + 1)
        with self._lock, self.file.locked():
            progress = self.progress(check)
            own = self._stream_with(progress, stream, frames)
            saved = marks_of(own.things_on(index))
            check_things(things, progress.check, saved)
            marks = [thing.now for thing in things]
            if seen is not None and set(saved) - {*seen, *marks}:
                raise InputError('This frame was changed elsewhere. Check it, and save it again.')
            if shown is not None:
                _check_all_was_shown(own, frames, {*shown, *(mark.answer for mark in marks)})
            return self._save(edits_for_things(own, index, self._said(own, check, ''), things))

    def undo(self, change: int) -> None:
        """Take an answer out of the file, and put back what it replaced."""
        with self._lock:
            self.file.undo(self._changes[change], verify=self._label_set)
            self._changes[change] = []

    def skip(self, check: str, key: FrameKey, is_skipped: bool = True) -> None:
        """Stop offering a frame, or offer it again."""
        with self._lock:
            frame = self.progress(check).frame(key)
            if frame is None:
                raise InputError(_NO_SUCH_FRAME)
            self._skips.set(check, frame, is_skipped)

    def _stream_with(self, progress: CheckProgress, stream: int, frames: range) -> StreamProgress:
        """Return a stream that has these frames. The counted one may lack a note typed since."""
        labels = self._labels_on(stream, progress.name)
        own = StreamProgress(progress.streams[stream].stream, labels)
        if not (frames and frames[0] >= 0 and frames[-1] < len(own.frames)):
            raise InputError(_NO_SUCH_FRAME)
        return own

    def _said(self, own: StreamProgress, check: str, answer: str) -> Label:
        recording = own.stream.recording
        return Label(
            start=0,
            end=0,
            check=check,
            answer=answer,
            source=self._sources[recording],
            topic=own.stream.camera or recording.topics[own.stream.camera],
        )

    def _save(self, edits: Edits) -> int:
        self._changes.append(self.file.change(edits.add, edits.correct, verify=self._label_set))
        return len(self._changes) - 1

    def _count(self, check: str) -> _Counted:
        with self._lock:
            is_read = self._previews.progress == 1
            streams = {number: self._previews.all[number] for number in self.checks[check]}
            labels = {number: self._labels_on(number, check) for number in streams}
            lengths = [len(stream.previews) for stream in streams.values()]
            inputs = (is_read, lengths, labels, self._skips.entries)
            if check not in self._counted or self._counted[check].inputs != inputs:
                own = {n: StreamProgress(stream, labels[n]) for n, stream in streams.items()}
                skipped = self._skips.among(check, (f for x in own.values() for f in x.frames))
                progress = CheckProgress(check, self._settings.checks[check], own, skipped)
                self._counted[check] = _Counted(inputs, progress, standing_of(progress, is_read))
            return self._counted[check]

    def _labels_on(self, number: int, check: str) -> list[Label]:
        rows = self.file.labels()
        if rows is not self._rows:
            self._labels = self._label_set(rows)
            self._rows = rows
        stream = self._previews.all[number]
        return self._labels.on(stream.recording, stream.camera, check)

    def _label_set(self, rows: list[Label]) -> LabelSet:
        return LabelSet(rows, self._recordings, self._names)


def _check_click(click: Click, frames: range, region: tuple[float, ...]) -> None:
    if click.index not in frames:
        raise InputError(_NO_SUCH_FRAME)
    left, top, right, bottom = region or WHOLE_PICTURE
    x, y = click.point
    if not (left <= x <= right and top <= y <= bottom):
        raise InputError("That point is outside the check's region, where it never looks.")


def _check_all_was_shown(own: StreamProgress, frames: range, shown: set[str]) -> None:
    # A label with no frame on the page has no mark, so it could never be shown.
    unseen = {old.answer for old in own.touching(frames) if own.frames_of[old]} - shown
    if unseen:
        raise InputError(
            f'This was labelled "{min(unseen)}" elsewhere. Answer again to replace that.'
        )
