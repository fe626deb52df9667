"""A bag, video or folder of pictures, read through the cameras that the settings name."""

import logging
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import groupby
from pathlib import Path

from vlm_genai_ros.core.errors import FrameError, InputError
from vlm_genai_ros.core.frames import Frame
from vlm_genai_ros.core.record import Pose
from vlm_genai_ros.imaging.decoding import measure
from vlm_genai_ros.offline.recordings.index import Indexer, RateFilter
from vlm_genai_ros.offline.recordings.pose_history import PoseHistory
from vlm_genai_ros.offline.recordings.routing import camera_topics, pose_topic
from vlm_genai_ros.settings.cameras_and_checks import Camera
from vlm_genai_ros.settings.fields import Settings
from vlm_genai_ros.settings.paths import typed_path
from vlm_genai_ros.sources.device import DeviceSource
from vlm_genai_ros.sources.images import SUFFIXES, ImageSource
from vlm_genai_ros.sources.opening import BAG_SUFFIXES, open_source
from vlm_genai_ros.sources.source import Bag, Loss
from vlm_genai_ros.things.evidence_folder import read_evidence

_log = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True)
class IndexedFrame:
    """One frame of one camera of a recording. `number` counts that camera's usable frames."""

    recording: 'Recording' = field(repr=False)
    camera: str
    number: int
    # Seconds from the camera's first frame. In a folder, the picture's position.
    time: float
    # The header's stamp and the recorder's receive time, in nanoseconds.
    stamp: int
    received: int | None
    # How often the stamps had started again before it.
    restarts: int

    @property
    def rotation(self) -> int:
        """The degrees by which its picture is turned."""
        return self.recording.cameras[self.camera].rotation

    @property
    def file(self) -> str:
        """Its name, if it is a picture in a folder."""
        pictures = self.recording.pictures
        return pictures[round(self.time)].name if pictures else ''


@dataclass(frozen=True)
class Unjudged:
    """Footage that was read, but that gave a check neither yes nor no."""

    text: str
    # Whether the cause is that the model or the scout failed.
    is_failure: bool
    # Whether most of a camera's footage is lacking for one of the checks.
    is_most: bool

    @property
    def fails_the_run(self) -> bool:
        """Whether the results are too poor to replace earlier ones."""
        return self.is_failure or self.is_most


class Recording:
    """Making one checks the source against the settings, and reads no frame.

    `given` is the source as the user typed it, and `name` is what messages and pages call it.
    """

    def __init__(self, given: str, settings: Settings, topic: str | None = None) -> None:
        self.given = given
        self.settings = settings
        self._source = source = open_source(given)
        self.bag = source if isinstance(source, Bag) else None
        self.is_endless = isinstance(source, DeviceSource)
        # The pictures of a folder. Each one's time in seconds is its position.
        self.pictures: Sequence[Path] = ()
        # Where it is, and the files that hold its frames. A sample or a camera is nowhere.
        self.path: Path | None = None
        self.files: Sequence[Path] = ()
        if not self.is_endless and not given.startswith('sample:'):
            self.pictures = source.paths if isinstance(source, ImageSource) else ()
            self.path = (source.path if isinstance(source, Bag) else typed_path(given)).resolve()
            self.files = source.files if isinstance(source, Bag) else self.pictures or [self.path]
        self.name = self.path.name if self.path else given
        # In a folder of evidence, each picture's record, by the picture's name.
        self.evidence = read_evidence(self.pictures)
        if self.evidence:
            # Evidence was turned before it was saved.
            upright = {name: replace(own, rotation=None) for name, own in settings.cameras.items()}
            self.settings = replace(settings, rotation=0, cameras=upright)
        cameras = self.settings.active_cameras()
        # The topic of each camera that it has frames for, and that has something to ask.
        self.topics = {
            name: found
            for name, found in camera_topics(given, source, settings, topic).items()
            if cameras[name].prompt or cameras[name].checks
        }
        if not self.topics:
            raise InputError(f'There is nothing to ask about {given}: set a prompt or a check.')
        self.cameras: dict[str, Camera] = {name: cameras[name] for name in self.topics}
        self._pose_topic = pose_topic(given, source, settings.pose_topic)
        # What the latest `read` has found so far, and what it has had to leave out.
        self.index: dict[str, list[IndexedFrame]] = {}
        self.losses: list[Loss] = []
        self.refused_frames = 0
        # What the latest whole replay could not judge, and what else the user should know of it.
        self.unjudged: list[Unjudged] = []
        self.unjudged_seconds = 0.0
        self.notes: list[str] = []
        # Why the first of its boxes that got no bearing or no place did not, and whether TF has
        # placed the camera for any frame.
        self.had_viewpoint = False
        self.place_problem = ''

    @property
    def expected_frames(self) -> int | None:
        """How many frames the source says it has."""
        return sum(self._source.topics[topic] or 0 for topic in set(self.topics.values())) or None

    def read(
        self, on_frame: Callable[[], object] = lambda: None
    ) -> Iterator[tuple[IndexedFrame, Frame]]:
        """Yield each usable frame, once for each camera that gets it, and index it."""
        self.index = {name: [] for name in self.topics}
        self.losses = []
        self.refused_frames = 0
        entry = None
        for entry, frame in self._walk(on_frame, self.losses.append, self.refuse):
            if not self.is_endless:
                self.index[entry.camera].append(entry)
            yield entry, frame
        if not self.refused_frames and not entry:
            reasons = ''.join(f' {loss}' for loss in self.losses)
            raise InputError(f'{self.given} has no frame that can be read.{reasons}')

    def sample(self, on_frame: Callable[[], object] = lambda: None) -> list[IndexedFrame]:
        """Read it, and return the frames that the scout would see, camera by camera."""
        rates = {name: RateFilter(self.settings.scout_rate) for name in self.cameras}
        kept = [
            entry
            for entry, _ in self.read(on_frame)
            if rates[entry.camera].keeps(entry.time, entry.restarts)
        ]
        if not kept:
            raise InputError(f'{self.given} has no frame that can be read.')
        return sorted(kept, key=lambda entry: list(self.cameras).index(entry.camera))

    def read_again(
        self, wanted: Collection[IndexedFrame] | None = None
    ) -> Iterator[tuple[IndexedFrame, Frame]]:
        """Yield all frames, or only these, in recorded order. It leaves the index as it is."""
        if wanted is None:
            yield from self._walk()
            return
        left = {(entry.camera, entry.number): entry for entry in wanted}
        for entry, frame in self._walk() if left else ():
            if found := left.pop((entry.camera, entry.number), None):
                yield found, replace(frame, stamp=entry.stamp)
            if not left:
                return

    def refuse(self, reason: str) -> None:
        """Count a frame that cannot be used, and log why the first one could not."""
        if not self.refused_frames:
            _log.warning('%s: refused a frame: %s', self.given, reason)
        self.refused_frames += 1

    def problems(self) -> list[str]:
        """Return a sentence for each part that was left out, or that could not be judged."""
        texts = [str(loss) for loss in self.losses]
        if self.refused_frames:
            texts.append(f'{self.given}: {self.refused_frames} frames cannot be decoded.')
        return texts + [each.text for each in self.unjudged]

    @property
    def has_failed(self) -> bool:
        """Whether the results of its replay are too poor to replace earlier ones."""
        lost = self.refused_frames + sum(loss.frames or 0 for loss in self.losses)
        is_mostly_lost = bool(self.index) and lost > sum(map(len, self.index.values()))
        return is_mostly_lost or any(each.fails_the_run for each in self.unjudged)

    @property
    def seconds(self) -> float:
        """How long its longest camera runs, once it has been read."""
        return max((index[-1].time for index in self.index.values() if index), default=0.0)

    def times(self, camera: str) -> list[float]:
        """Return the times of a camera's indexed frames, in order."""
        return sorted({entry.time for entry in self.index[camera]})

    def pose_at(self, frame: IndexedFrame) -> Pose | None:
        """Return where the robot was at a frame."""
        if self.poses is None:
            return None
        self.poses.received = frame.received or 0
        return self.poses.at(frame.stamp)

    def title(self, camera: str) -> str:
        """Return the name of one of its cameras, for people."""
        return ' '.join(filter(None, (self.name, camera or self.topics[camera])))

    def would_read(self, path: Path) -> bool:
        """Say whether a file is part of it, or would be once it was written."""
        if _identity(path) in self.identities:
            return True
        suffixes = SUFFIXES if self.pictures else BAG_SUFFIXES
        folder = path.resolve().parent
        is_its_kind = path.suffix.lower() in suffixes or path.name == 'metadata.yaml'
        return folder == self.path and is_its_kind

    @cached_property
    def identities(self) -> set[object]:
        """What its files are on the disk, by whatever path or link they are reached."""
        return {found for found in map(_identity, self.files) if found} or {self.given}

    @cached_property
    def poses(self) -> PoseHistory | None:
        """The poses on `pose_topic`, if it has that."""
        if self._pose_topic and self.bag:
            return PoseHistory(self._pose_topic, self.bag.poses(self._pose_topic))
        return None

    def _walk(
        self,
        on_frame: Callable[[], object] = lambda: None,
        on_loss: Callable[[Loss], object] = lambda loss: None,
        on_refusal: Callable[[str], object] = lambda reason: None,
    ) -> Iterator[tuple[IndexedFrame, Frame]]:
        indexers = {camera: Indexer(is_folder=bool(self.pictures)) for camera in self.topics}
        for topic, frame in self._source.frames(set(self.topics.values()), on_loss):
            on_frame()
            try:
                measure(frame.image)
            except FrameError as error:
                on_refusal(str(error))
                continue
            cameras = [camera for camera, own in self.topics.items() if own == topic]
            saved_by = self.evidence.get(frame.frame_id, {}).get('camera')
            for camera in [saved_by] if saved_by in cameras else cameras:
                entry = IndexedFrame(self, camera, *indexers[camera].add(frame))
                yield entry, replace(frame, number=entry.number)


def open_recordings(
    sources: Sequence[str], settings: Settings, topic: str | None = None
) -> list[Recording]:
    """Open recordings that end, each once, and give each its shortest name that no other has.

    A source whose files all belong to another one, such as one file of a bag, is left out.
    """
    if not sources:
        raise InputError('Give at least one source.')
    opened = [Recording(source, settings, topic) for source in dict.fromkeys(sources)]
    if live := next((each for each in opened if each.is_endless), None):
        raise InputError(f'{live.given} is a live camera. Record a bag first.')
    seen: set[object] = set()
    parts = set()
    for each in sorted(opened, key=lambda r: (-len(r.identities), r.path in r.files)):
        if each.identities <= seen:
            parts.add(each)
        seen |= each.identities
    recordings = [each for each in opened if each not in parts]
    paths = {each: each.path.parts for each in recordings if each.path}
    tails = Counter(path[-n:] for path in paths.values() for n in range(1, len(path) + 1))
    for each, path in paths.items():
        unique = (path[-n:] for n in range(1, len(path)) if tails[path[-n:]] == 1)
        each.name = str(Path(*next(unique, path)))
    return recordings


def read_frames(wanted: Iterable[IndexedFrame]) -> Iterator[tuple[IndexedFrame, Frame]]:
    """Yield frames of any recordings with their pixels. Each recording is read once."""
    entries = list(wanted)
    order = {recording: n for n, recording in enumerate({e.recording: 0 for e in entries})}
    entries.sort(key=lambda entry: order[entry.recording])
    for recording, own in groupby(entries, lambda entry: entry.recording):
        yield from recording.read_again(list(own))


def inputs_of(
    recordings: Sequence[Recording], files: Iterable[str | Path] = ()
) -> Callable[[Path], bool]:
    """Return a test for paths: in the recordings, named by their settings, or among `files`."""
    settings = [recording.settings for recording in recordings]
    files = [*files, *(each.prompt_path for each in settings)]
    files += [check.taught for each in settings for check in each.checks.values()]
    others = {_identity(typed_path(file)) for file in files if file} - {None}
    return lambda path: _identity(path) in others or any(r.would_read(path) for r in recordings)


def _identity(path: Path) -> tuple[int, int] | None:
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_dev, status.st_ino
