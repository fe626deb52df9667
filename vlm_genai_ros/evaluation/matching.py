"""Finds the labels that are about one check on one camera of one source."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache, lru_cache
from pathlib import Path

from vlm_genai_ros.evaluation.feed import Feed
from vlm_genai_ros.evaluation.labels import NO_TIME, Label, check_named, plain
from vlm_genai_ros.settings.fields import Settings
from vlm_genai_ros.sources.opening import matching_topics


def implied_topic(labels: Sequence[Label], settings: Settings) -> str | None:
    """Return the topic that all labels name, since that says which one an unnamed camera means."""
    topics = {label.topic for label in labels}
    return topics.pop() if len(topics) == 1 and not settings.camera_names else None


def labels_for(labels: Sequence[Label], feed: Feed, camera: str, check: str) -> list[Label]:
    """Return the labels that fit. One that names no source or topic fits all.

    One that names a picture of a folder comes back with that picture's time.
    """
    place = _Place(feed)

    @cache
    def fits(name: str, topic: str) -> bool:
        return check_named(name, feed.settings.check_names) == check and bool(
            topic in ('', camera) or matching_topics(topic, [feed.topics[camera]])
        )

    placed = (place.of(label) for label in labels if fits(label.check, label.topic))
    return [label for label in placed if label]


def by_source(labels: Sequence[Label], feeds: Sequence[Feed]) -> Iterator[list[Label]]:
    """Yield for each source the labels that may be about it, without trying every pair."""
    named: dict[str, list[int]] = defaultdict(list)
    here = Path.cwd()
    for index, label in enumerate(labels):
        given = label.source or (label.file if label.start == NO_TIME else '')
        names = (*_parts(given)[-1:], _resolved(given, here).name) if given else ('',)
        for name in {plain(name).casefold() for name in names}:
            named[name].append(index)
    for feed in feeds:
        paths = (Path(feed.name), Path(feed.name).resolve(), *feed.files)
        own = {'', *(plain(name).casefold() for path in paths for name in (path.name, path.stem))}
        yield [labels[index] for index in sorted({i for name in own for i in named.get(name, ())})]


class _Place:
    """The names by which labels can mean one source, or a picture in it."""

    def __init__(self, feed: Feed) -> None:
        self._name, self._path = feed.name, Path(feed.name).resolve()
        self._parts = _parts(str(self._path))
        self._files = feed.files
        self._known: dict[str, bool] = {}
        # A name in another case, or without its suffix, counts if only one picture has it.
        names = [plain(file.name) for file in feed.files]
        loose = [
            (key, time)
            for time, name in enumerate(names)
            for key in {name.casefold(), Path(name).stem.casefold()}
        ]
        counts = Counter(key for key, _ in loose)
        self._loose = {key: time for key, time in loose if counts[key] == 1}
        self._exact = {name: time for time, name in enumerate(names)}

    def of(self, label: Label) -> Label | None:
        """Return the label with its time in this source, if it is about this source."""
        if label.source and not self._is_named(label.source):
            time = self._time_of(label.source) if Path(label.source).suffix else None
        elif label.file and self._files and label.start == label.end:
            time = self._time_of(label.file)
        else:
            return label if label.start != NO_TIME else None
        return None if time is None else replace(label, start=float(time), end=float(time))

    def _is_named(self, given: str) -> bool:
        if given not in self._known:
            self._known[given] = (
                given in (plain(self._name), plain(self._path.stem))
                or _ends_with(self._parts, given)
                or _resolved(given, Path.cwd()) == self._path
            )
        return self._known[given]

    def _time_of(self, given: str) -> int | None:
        if not self._files:
            return None
        folder, _, name = given.replace('\\', '/').rpartition('/')
        time = self._exact.get(name, self._loose.get(name.casefold()))
        if time is None or folder in ('', '.') or self._is_named(folder):
            return time
        # The folder may have moved since, so only its own name has to be the same.
        own = self._files[time].absolute().parent.name
        return time if _parts(folder)[-1:] == (plain(own),) else None


def _ends_with(parts: tuple[str, ...], given: str) -> bool:
    tail = _parts(given)
    return parts[-len(tail) :] == tail


@lru_cache(maxsize=1 << 16)
def _parts(path: str) -> tuple[str, ...]:
    return Path(plain(path).replace('\\', '/')).parts


@lru_cache(maxsize=1 << 16)
def _resolved(path: str, base: Path) -> Path:
    return (base / path.replace('\\', '/')).resolve()
