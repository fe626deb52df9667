"""Hands a run's labels to its tracks, and warns of each that ends up in no figure."""

from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Sequence
from pathlib import Path

from vlm_genai_ros.core.errors import InputError
from vlm_genai_ros.evaluation import singles
from vlm_genai_ros.evaluation.feed import Feed
from vlm_genai_ros.evaluation.labels import SLACK, TEACH, Label, check_named, contradictions
from vlm_genai_ros.evaluation.matching import by_source, labels_for
from vlm_genai_ros.evaluation.revisit import IndexedFeed
from vlm_genai_ros.evaluation.tracks import Ranges, Track
from vlm_genai_ros.settings.fields import Settings
from vlm_genai_ros.settings.values import did_you_mean

# A source, a camera and a check.
Key = tuple[IndexedFeed, str, str]
_MOST_NAMED = 10


class Assignment:
    """Making it checks the labels, and reads no frame."""

    def __init__(
        self, labels: Sequence[Label], settings: Settings, feeds: Sequence[IndexedFeed]
    ) -> None:
        self._settings, self._cameras = settings, settings.active_cameras()
        self._names = Counter(Path(feed.name).name for feed in feeds)
        self._reasons: dict[str, set[int]] = defaultdict(set)
        self.labels: dict[Key, list[Label]] = {}
        for feed, near in zip(feeds, by_source(labels, feeds), strict=True):
            for camera in feed.topics:
                for check in self._cameras[camera].checks:
                    self.labels[feed, camera, check] = labels_for(near, feed, camera, check)
        for (_, _, check), found in self.labels.items():
            self._check_agreement([label for label in found if label.use != TEACH], check)
        self._warn_of_strays(labels)

    @property
    def warnings(self) -> list[str]:
        """One sentence for each reason why labels were not used as they stand."""
        texts = [_sentence(sorted(lines), reason) for reason, lines in self._reasons.items()]
        if len(texts) > 3 * _MOST_NAMED:
            texts[2 * _MOST_NAMED : -_MOST_NAMED] = [
                f'Labels: {len(texts) - 3 * _MOST_NAMED} more warnings are not shown.'
            ]
        return texts

    def track(self, key: Key) -> Track:
        """Return a track without answers, once its source has been read."""
        feed, camera, check = key
        times, settings = feed.times(camera), self._cameras[camera].checks[check]
        labels = singles.on_frames(self.labels[key], times)
        scoring = [label for label in labels if label.use != TEACH]
        teaching = [label for label in labels if label.use == TEACH]
        return Track(
            ' '.join(filter(None, (self.name_of(feed), camera or feed.topics[camera]))),
            scoring,
            max(times, default=0),
            joined=list(singles.joined(scoring, times)),
            kept_out=singles.with_neighbours(teaching, times)
            if settings.taught
            else Ranges((label.start, label.end) for label in teaching),
            choices=settings.choices,
            is_taught=bool(settings.taught),
            key=(feed.name, feed.topics[camera]),
            files=[file.name for file in feed.files],
        )

    def name_of(self, feed: Feed) -> str:
        """Return the shortest name that tells a source from the others."""
        name = Path(feed.name).name
        return name if name and self._names[name] == 1 else feed.name

    def warn_of_idle(self, tracks: Collection[Track], run: str) -> None:
        """Name the labels that no answer was held against."""
        seen, used, scored = set(), set(), set()
        for track in tracks:
            sampled = sorted(time for o in track.observations for time in o.times)
            in_scored = sorted(time for o in track.scored for time in o.times)
            for label in track.labels:
                if label.start < label.end:
                    is_done = True
                else:
                    is_done = label.start in track.kept_out or not track.label_at(label.start)
                seen.add(label.line)
                if _holds_one(label, sampled) or (label.start == label.end and is_done):
                    used.add(label.line)
                if is_done or _holds_one(label, in_scored):
                    scored.add(label.line)
        if self._settings.chunk_size > 1:
            reason = (
                'one frame cannot score a longer chunk. Set chunk_size to 1, or label stretches'
            )
            self._warn(seen - scored, reason)
            seen &= scored
        self._warn(seen - used, f'no sampled frame is in range, in the run {run}')

    def _check_agreement(self, labels: Sequence[Label], check: str) -> None:
        for first, second in contradictions(labels):
            if second.start < first.end:
                raise InputError(
                    f'Labels, line {first.line} and line {second.line}: the ranges overlap from '
                    f'{second.start:g} s, and disagree about {check}.'
                )
            reason = f'they disagree at {first.end:g} s, which is not scored'
            self._warn((first.line, second.line), reason)

    def _warn_of_strays(self, labels: Sequence[Label]) -> None:
        sources: dict[int, set[Feed]] = defaultdict(set)
        for (feed, _, _), found in self.labels.items():
            for label in found:
                sources[label.line].add(feed)
        names = self._settings.check_names
        strays: dict[tuple[bool, str], list[int]] = defaultdict(list)
        for label in labels:
            # What taught a check is often on recordings that are not scored.
            if label.line not in sources and label.use != TEACH:
                is_known = bool(check_named(label.check, names))
                where = ' '.join(filter(None, (label.source, label.file, label.topic)))
                strays[is_known, where if is_known else label.check].append(label.line)
        for (is_known, name), lines in strays.items():
            if is_known:
                self._warn(lines, f'no source and topic matches {name!r}')
            else:
                self._warn(lines, f'there is no check {name!r}.{did_you_mean(name, names)}')
        shared = [x.line for x in labels if not x.source and len(sources.get(x.line, ())) > 1]
        self._warn(shared, 'no source, so they apply to all')

    def _warn(self, lines: Iterable[int], reason: str) -> None:
        for line in lines:
            self._reasons[reason].add(line)


def _holds_one(label: Label, times: Sequence[float]) -> bool:
    first = bisect_left(times, label.start - SLACK)
    return first < len(times) and label.covers(times[first])


def _sentence(lines: Sequence[int], reason: str) -> str:
    named = ', '.join(f'line {line}' for line in lines[:_MOST_NAMED])
    more = f' and {len(lines) - _MOST_NAMED} more' if len(lines) > _MOST_NAMED else ''
    return f'Labels, {named}{more}: {reason}{"" if reason[-1] in ".?" else "."}'
