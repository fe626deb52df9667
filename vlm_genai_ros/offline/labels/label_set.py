"""Labels, matched up with the recordings, cameras and checks that they are about."""

import logging
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import groupby
from pathlib import Path

from vlm_genai_ros.core.boxes import MOST_BOXES
from vlm_genai_ros.core.errors import InputError
from vlm_genai_ros.offline.labels.coco.labels import parse_coco
from vlm_genai_ros.offline.labels.coco.targets import Targets
from vlm_genai_ros.offline.labels.frame_answers import deciding_rows
from vlm_genai_ros.offline.labels.marks import are_all, marks_of
from vlm_genai_ros.offline.labels.matching import EVERY_SOURCE, Match, Names
from vlm_genai_ros.offline.labels.placing import place
from vlm_genai_ros.offline.labels.reading import (
    TEACH,
    Choices,
    Label,
    check_named,
    is_json,
    some_labels,
)
from vlm_genai_ros.offline.labels.split import Split, split_of
from vlm_genai_ros.offline.labels.truth import covered, reach_between
from vlm_genai_ros.offline.recordings.recording import IndexedFrame, Recording, open_recordings
from vlm_genai_ros.settings.fields import Settings
from vlm_genai_ros.settings.paths import typed_path
from vlm_genai_ros.settings.text_files import read_text
from vlm_genai_ros.settings.values import did_you_mean
from vlm_genai_ros.sources.opening import matching_topics

_log = logging.getLogger(__name__)
# The lines or recordings that one message names. More would bury its reason.
_MOST_NAMED = 10
# Of a long list of warnings, so many are shown from its start, and so many from its end.
_FIRST_WARNINGS = 20
_LAST_WARNINGS = 10
# Looking for the nearest name is slow among many pictures, and a few hints are enough.
_MOST_HINTS = 3


class LabelSet:
    """Making one refuses labels that are ambiguous or contradict each other. It reads no frame."""

    def __init__(
        self, labels: Sequence[Label], recordings: Sequence[Recording], names: Names | None = None
    ) -> None:
        self.recordings = recordings
        self._names = names or Names(recordings)
        self._checks = recordings[0].settings.check_names
        self._several_files = len({label.origin for label in labels}) > 1
        self._labels: dict[tuple[Recording, str, str], list[Label]] = defaultdict(list)
        self._reasons: dict[str, dict[tuple[Path, str], Label]] = defaultdict(dict)
        for label in labels:
            self._place(label)
        for (_, _, check), found in self._labels.items():
            self._check_count(found, check)
            # A frame that is marked to teach is left out of the scored ranges around it.
            self._check_agreement([label for label in found if label.use == TEACH], check)
            self._check_agreement([label for label in found if label.use != TEACH], check)

    @classmethod
    def open(
        cls,
        files: Sequence[str | Path],
        sources: Sequence[str],
        settings: Settings,
        topic: str | None = None,
    ) -> 'LabelSet':
        """Read the label files, of which there may be none, and open the recordings.

        A COCO file that numbers the frames of a video has that video read.
        """
        paths = {typed_path(file).resolve(): typed_path(file) for file in files}.values()
        texts = {path: read_text(path) for path in paths}
        coco = [path for path in paths if is_json(texts[path])]
        checks = choices_of(settings)
        tables = (path for path in paths if path not in coco)
        labels = [label for path in tables for label in some_labels(texts[path], path, checks)]
        recordings = open_recordings(sources, settings, topic or implied_topic(labels, settings))
        names = Names(recordings)
        targets = Targets(recordings, names)
        labels += [x for path in coco for x in parse_coco(texts[path], path, checks, targets)]
        return cls(labels, recordings, names)

    @property
    def warnings(self) -> list[str]:
        """One sentence for each reason why labels were not used as they stand."""
        texts = [
            f'Labels, {self._lines(sorted(rows.values(), key=_position))}: {reason}'
            for reason, rows in self._reasons.items()
        ]
        hidden = len(texts) - _FIRST_WARNINGS - _LAST_WARNINGS
        if hidden > 0:
            instead = f'Labels: {hidden} more warnings are not shown.'
            texts[_FIRST_WARNINGS:-_LAST_WARNINGS] = [instead]
        return texts

    def warn(self, labels: Iterable[Label], reason: str) -> None:
        """Note why these labels were not used as they stand."""
        for label in labels:
            self._reasons[reason][label.origin, label.where] = label

    def on(self, recording: Recording, camera: str, check: str) -> list[Label]:
        """Return a check's labels on one camera. One that names a picture has its time."""
        return self._labels.get((recording, camera, check), [])

    def about(self, check: str) -> list[Label]:
        """Return a check's labels on all cameras."""
        return [x for key, found in self._labels.items() if key[2] == check for x in found]

    def split(self, check: str, frames: Sequence[IndexedFrame]) -> Split:
        """Divide the labelled ones among the scout's frames into those that teach and score.

        A point or a box counts only if its very frame is among them. See `single_frames`.
        """
        found: dict[IndexedFrame, list[Label]] = {}
        for (recording, camera), group in groupby(frames, lambda f: (f.recording, f.camera)):
            ordered = sorted(group, key=lambda frame: frame.time)
            times = [frame.time for frame in ordered]
            reach = reach_between(1 / recording.settings.scout_rate)
            recorded = recording.times(camera) if recording.index.get(camera) else times
            placed = place(self.on(recording, camera, check), times, recorded, reach)
            found |= {ordered[index]: own for index, own in placed.on_frames.items()}
            if placed.frameless:
                _log.warning(
                    'Labels, %s: %s has no frame at that time, so the point or box is not used.',
                    self._lines(placed.frameless),
                    recording.name,
                )
        return split_of({frame: found[frame] for frame in frames if frame in found})

    def single_frames(self, check: str) -> set[IndexedFrame]:
        """Return the very frames, of recordings that were read, that have a label of their own."""
        found = set()
        for recording in self.recordings:
            for camera, index in recording.index.items():
                ordered = sorted(index, key=lambda frame: frame.time)
                times = [frame.time for frame in ordered]
                singles = (x for x in self.on(recording, camera, check) if x.start == x.end)
                found |= {ordered[at] for label in singles for at in covered(label, times)}
        return found

    def _place(self, label: Label) -> None:
        check = check_named(label.check, self._checks)
        found = [
            (match, camera)
            for match in (self._names.matches(label) if check else ())
            for camera, topic in match.recording.topics.items()
            if check in match.recording.cameras[camera].checks
            and (label.topic in ('', camera) or matching_topics(label.topic, [topic]))
        ]
        candidates = list(dict.fromkeys(match for match, _ in found))
        if len(candidates) > 1 and label.source != EVERY_SOURCE:
            raise InputError(self._ambiguity(label, candidates))
        for match, camera in found:
            self._labels[match.recording, camera, check].append(_timed(label, match))
        # What taught a check is often on recordings that are not scored.
        if not found and label.use != TEACH:
            self.warn([label], self._why_unused(label, check))

    def _why_unused(self, label: Label, check: str) -> str:
        if not check:
            return f'there is no check {label.check!r}.{did_you_mean(label.check, self._checks)}'
        where = ' '.join(filter(None, (label.source, label.file, label.last_file, label.topic)))
        reason = f'no source and topic matches {where!r}.'
        if len(self._reasons) < _MOST_HINTS:
            return reason + self._names.hint(label)
        hinted = list(self._reasons)[:_MOST_HINTS]
        return next((text for text in hinted if text.startswith(reason)), reason)

    def _ambiguity(self, label: Label, candidates: Sequence[Match]) -> str:
        names = [m.recording.name if m.time is None else str(m.path) for m in candidates]
        if len(names) > _MOST_NAMED:
            names[_MOST_NAMED:] = ['others']
        listed = ' or '.join(names)
        where = f'{label.origin}, {label.where}'
        if given := label.source or label.file:
            return f'{where}: {given!r} could be {listed}. Write the one that you mean.'
        return (
            f'{where} names no source, so it could be about {listed}. Add a column called source '
            f'with the name of the recording, or with {EVERY_SOURCE} for all of them.'
        )

    def _check_count(self, labels: Sequence[Label], check: str) -> None:
        frames = defaultdict(list)
        for label in labels:
            if label.has_place:
                frames[label.start].append(label)
        for rows in frames.values():
            marks = marks_of(rows)
            if len(marks) > MOST_BOXES and are_all(marks):
                last = rows[-1]
                raise InputError(
                    f'{last.origin}, {last.where}: this frame has {len(marks)} things for '
                    f'{check}, and the limit is {MOST_BOXES}. Leave the whole frame out, since '
                    'a thing without its box would count as background.'
                )

    def _check_agreement(self, labels: Sequence[Label], check: str) -> None:
        for first, second in contradictions(labels):
            if second.start < first.end:
                lines = self._lines([first, second], ' and ')
                raise InputError(
                    f'Labels, {lines}: the ranges overlap from {second.start:g} s, and disagree '
                    f'about {check}.'
                )
            self.warn((first, second), f'they disagree at {first.end:g} s, which is not used.')

    def _lines(self, rows: Sequence[Label], separator: str = ', ') -> str:
        named = separator.join(
            f'{row.where} of {row.origin}' if self._several_files else row.where
            for row in rows[:_MOST_NAMED]
        )
        more = len(rows) - _MOST_NAMED
        return f'{named} and {more} more' if more > 0 else named


def choices_of(settings: Settings) -> Choices:
    """Return the checks whose rows are to be read, each with its `choices`."""
    return {name: settings.checks[name].choices for name in settings.check_names}


def implied_topic(labels: Sequence[Label], settings: Settings) -> str | None:
    """Return the topic that all labels name, since that says which one an unnamed camera means."""
    topics = {x.topic for x in labels if check_named(x.check, settings.check_names)}
    return topics.pop() if len(topics) == 1 and not settings.camera_names else None


def contradictions(labels: Sequence[Label]) -> Iterator[tuple[Label, Label]]:
    """Yield each label that disagrees with an earlier one, among those of one check and camera."""
    furthest: dict[str, Label] = {}
    for second in sorted(deciding_rows(labels), key=lambda label: label.start):
        for answer, first in furthest.items():
            if answer != second.answer and second.start <= first.end:
                yield first, second
        if second.end >= furthest.get(second.answer, second).end:
            furthest[second.answer] = second


def _position(label: Label) -> tuple[Path, int]:
    return label.origin, label.line


def _timed(label: Label, match: Match) -> Label:
    """Return a label that names pictures with those pictures' times."""
    if match.time is None:
        return label
    last_time = match.time if match.last_time is None else match.last_time
    if last_time < match.time:
        raise InputError(
            f'{label.origin}, line {label.line}: the last_file ({label.last_file}) comes before '
            f'the file ({label.file}). Swap them.'
        )
    return replace(label, start=match.time, end=last_time)
