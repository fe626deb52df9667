"""What the page can ask for and do. Tabs share one session, and each keeps its own place."""

import math
import shlex
import threading
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import Any

from vlm_genai_ros.core.errors import InputError
from vlm_genai_ros.core.record import NO, YES
from vlm_genai_ros.offline.labelling.choosers import Chooser
from vlm_genai_ros.offline.labelling.doubt_chooser import DoubtChooser
from vlm_genai_ros.offline.labelling.previews import FrameKey, Previews
from vlm_genai_ros.offline.labelling.progress import GOAL, CheckProgress, StreamProgress
from vlm_genai_ros.offline.labelling.rows import rows_for, touched
from vlm_genai_ros.offline.labels.editing import LabelFile
from vlm_genai_ros.offline.labels.label_set import LabelSet
from vlm_genai_ros.offline.labels.matching import Names, name_for_labels
from vlm_genai_ros.offline.labels.reading import SCORE, TEACH, Label, Point
from vlm_genai_ros.offline.outputs.pages import colours_of

# The frame on the page and the one behind it, whose picture loads meanwhile.
_AHEAD = 2


class Session:
    """Offers frames, and saves answers. Any thread may call it."""

    def __init__(
        self, previews: Previews, file: LabelFile, chooser: Chooser, command: str = ''
    ) -> None:
        self._previews, self._file, self._chooser, self._command = previews, file, chooser, command
        self._doubts = chooser if isinstance(chooser, DoubtChooser) else None
        self._recordings = list(dict.fromkeys(stream.recording for stream in previews.all))
        self._names = Names(self._recordings)
        self._sources = {each: name_for_labels(each, file.path) for each in self._recordings}
        settings = self._recordings[0].settings
        checks_of = [each.recording.cameras[each.camera].checks for each in previews.all]
        self._streams_of = {
            check: numbers
            for check in settings.check_names
            if (numbers := [n for n, own in enumerate(checks_of) if check in own])
        }
        self._checks = {check: settings.checks[check] for check in self._streams_of}
        self._skipped: dict[str, set[FrameKey]] = defaultdict(set)
        self._changes: list[tuple[list[Label], list[Label]]] = []
        self._progress: dict[tuple[str, int], StreamProgress] = {}
        self._rows = file.labels()
        self._labels = LabelSet(self._rows, self._recordings, self._names)
        self._lock = threading.RLock()

    def picture(self, stream: int, index: int, small: bool = False) -> bytes:
        """Return a frame as a JPEG."""
        return (self._previews.thumbnail if small else self._previews.jpeg)((stream, index))

    def guess(self, check: str, frame: FrameKey) -> dict[str, Any]:
        """Return the scout's `box`, and the taught file's `answer` and `probability`."""
        guess = self._doubts.guess(check, frame) if self._doubts else None
        return {name: getattr(guess, name, None) for name in ('box', 'answer', 'probability')}

    def next_command(self, standings: Sequence[dict[str, Any]]) -> str:
        """Return the command that teaches the checks which can be taught, or nothing."""
        ready = [each['name'] for each in standings if not each['rare']]
        only = shlex.quote(f'check_names:=[{",".join(ready)}]')
        some = f' -p {only}' * (len(ready) < len(standings))
        return self._command + some if ready and self._command else ''

    def progress(self, check: str) -> CheckProgress:
        """Return how a check stands now."""
        with self._lock:
            if (rows := self._file.labels()) is not self._rows:
                self._labels = LabelSet(rows, self._recordings, self._names)
                self._progress, self._rows = {}, rows
            for number in self._streams_of[check]:
                stream, known = self._previews.all[number], self._progress.get((check, number))
                if not known or not known.complete:
                    labels = self._labels.on(stream.recording, stream.camera, check)
                    self._progress[check, number] = StreamProgress(number, stream, labels)
            streams = {number: self._progress[check, number] for number in self._streams_of[check]}
            return CheckProgress(
                streams, self._checks[check].choices or (YES, NO), self._skipped[check]
            )

    def standings(self) -> list[dict[str, Any]]:
        """Return each check with its counts, and whether they are enough."""
        return [self._standing(check, self.progress(check)) for check in self._checks]

    def state(self, check: str, held: Sequence[FrameKey], known: Sequence[int]) -> dict[str, Any]:
        """Return what a tab shows. It has the `held` frames, and `known` frames of each stream."""
        with self._lock:
            checks = self.standings()
            check = check or next((c for c in checks if not c['filled']), checks[0])['name']
            progress = self.progress(check)
            if self._doubts:
                self._doubts.follow(check, progress)
            return {
                'check': check,
                'checks': checks,
                'offers': self._offers(check, progress, list(held)),
                'marks': [
                    (number, frames[0], frames[-1], label.answer, label.use, label.point)
                    for number, own in progress.streams.items()
                    for label, frames in own.frames_of.items()
                    if frames
                ],
                'streams': [
                    self._described(number, known[number] if known else 0)
                    for number in range(len(self._previews.all))
                ],
                'goal': GOAL,
                'read': self._previews.progress,
                'choosing': self._chooser.description,
                'problems': self._previews.problems,
                'file': self._file.path.name,
                'command': self.next_command(checks),
            }

    def answer(
        self,
        check: str,
        stream: int,
        frames: range,
        answer: str,
        use: str = '',
        point: Point | None = None,
        shown: Collection[str] | None = None,
    ) -> int:
        """Save an answer, and return the number that undoes it. `use` is that of its offer.

        It replaces only the answers that its tab has `shown` for these frames.
        """
        with self._lock, self._file.locked():
            progress = self.progress(check)
            own = progress.streams[stream]
            if answer not in progress.answers or not 0 <= frames[0] <= frames[-1] < len(own.times):
                raise InputError('There is no such frame or answer. Load the page again.')
            unseen = {old.answer for old in touched(own, frames)} - {answer, *(shown or ())}
            if unseen and shown is not None:
                raise InputError(
                    f'This was labelled "{min(unseen)}" elsewhere. Answer again to replace that.'
                )
            sample = [
                i for number, i in progress.owed(self._previews.progress) if number == stream
            ]
            if use == SCORE and len(frames) == 1 and own.for_scoring[frames[0]]:
                sample = [frames[0]]
            elif use == TEACH and len(frames) == 1:
                sample = []
            recording, camera = own.stream.recording, own.stream.camera
            label = Label(
                0, 0, check, answer, self._sources[recording], camera or recording.topics[camera]
            )
            added, replaced = rows_for(own, frames, sample, replace(label, point=point))
            # As the file has them: a row that names a picture may have no time there.
            lines = {old.line for old in replaced}
            replaced = [old for old in self._file.labels() if old.line in lines]
            self._changes.append((self._file.change(added, replaced), replaced))
            return len(self._changes) - 1

    def undo(self, change: int) -> None:
        """Take an answer out of the file, and put back what it replaced."""
        with self._lock:
            added, replaced = self._changes[change]
            self._file.change(replaced, added)
            self._changes[change] = ([], [])

    def skip(self, check: str, frame: FrameKey, skipped: bool = True) -> None:
        """Stop offering a frame until the next session, or offer it again."""
        with self._lock:
            if not 0 <= frame[1] < len(self.progress(check).streams[frame[0]].times):
                raise InputError('There is no such frame. Load the page again.')
            (self._skipped[check].add if skipped else self._skipped[check].discard)(frame)

    def _offers(
        self, check: str, progress: CheckProgress, held: list[FrameKey]
    ) -> list[tuple[int, int, str]]:
        offers = []
        while len(held) < _AHEAD and (offer := self._next(check, progress, held)):
            offers.append(offer)
            held.append(offer[:2])
        return offers

    def _next(
        self, check: str, progress: CheckProgress, held: list[FrameKey]
    ) -> tuple[int, int, str] | None:
        if flagged := next((f for f in self._flagged(progress) if f not in held), None):
            return (*flagged, TEACH)
        waiting = sum(progress.streams[stream].for_scoring[index] for stream, index in held)
        scoring = progress.scoring.total() + waiting
        teaching = progress.teaching.total() + len(held) - waiting
        read = self._previews.progress
        sample = progress.sample(_AHEAD) if read == 1 else progress.owed(read)
        drawn = next((frame for frame in sample if frame not in held), None)
        # The sample needs no scout, so it goes first while the scout is still at work.
        early = self._chooser.progress < 1 and scoring < GOAL
        # The two take turns. Past their goals, the one that still lacks an answer goes on.
        due = scoring < teaching
        if min(scoring, teaching) >= GOAL and (progress.rare or progress.unscored):
            due = not progress.rare
        if drawn and (early or due):
            return (*drawn, SCORE)
        # The part that is still to be read keeps its share of the teaching frames.
        has_room = read == 1 or teaching < math.ceil(GOAL * read)
        if has_room and (chosen := self._chooser.choose(check, progress, held)):
            return (*chosen, TEACH)
        return (*drawn, SCORE) if drawn else None

    def _flagged(self, progress: CheckProgress) -> list[FrameKey]:
        """Return the unlabelled pictures that somebody flagged as wrong on the robot."""
        return [
            (number, index)
            for number, own in progress.streams.items()
            if (records := own.stream.recording.evidence)
            for index, answer in enumerate(own.answers)
            if not answer
            and (number, index) not in progress.skipped
            and records.get(own.stream.previews[index].frame.file, {}).get('flagged')
        ]

    def _standing(self, name: str, progress: CheckProgress) -> dict[str, Any]:
        return {
            'name': name,
            'question': self._checks[name].question,
            'region': self._checks[name].region,
            'answers': progress.answers,
            'colours': list(colours_of(progress.answers).values()),
            'streams': self._streams_of[name],
            'count': progress.count,
            TEACH: progress.teaching.total(),
            SCORE: progress.scoring.total(),
            'filled': progress.filled,
            'rare': progress.rare,
            'unscored': progress.unscored,
        }

    def _described(self, number: int, known: int) -> dict[str, Any]:
        stream = self._previews.all[number]
        frames = [preview.frame for preview in stream.previews[known:]]
        return {
            'name': stream.recording.title(stream.camera),
            'times': [round(frame.time, 6) for frame in frames],
            'files': [frame.file for frame in frames if frame.file],
        }
