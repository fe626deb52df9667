"""Goes back to some frames of a source, so that a run never has to hold pixels."""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import closing, suppress
from dataclasses import replace

from vlm_genai_ros.answering.backend import Backend
from vlm_genai_ros.core.errors import FrameError
from vlm_genai_ros.core.frames import SECOND, Frame
from vlm_genai_ros.core.record import Record
from vlm_genai_ros.evaluation.feed import Feed
from vlm_genai_ros.evaluation.replay import replay
from vlm_genai_ros.imaging.pictures import LazyPicture, to_jpeg
from vlm_genai_ros.intake.timeline import Timeline
from vlm_genai_ros.settings.cameras_and_checks import CameraSettings

_THUMBNAIL_SIDE, _THUMBNAIL_QUALITY = 320, 75
# A camera and a stamp.
Spot = tuple[str, int]


class IndexedFeed(Feed):
    """A feed that remembers the stamps of all its frames, sampled or not."""

    def __init__(self, feed: Feed) -> None:
        # Opening the source again would scan a bag twice.
        vars(self).update(vars(feed))
        self._stamps: dict[str, set[int]] = defaultdict(set)

    def note(self, camera: str, placed: Frame | None) -> None:
        """See `Feed`."""
        super().note(camera, placed)
        if placed:
            self._stamps[camera].add(placed.stamp)

    def time_of(self, camera: str, stamp: int) -> float:
        """Return a frame's time as labels give it."""
        return (stamp - self._origin(camera)) / SECOND

    def spot(self, camera: str, time: float) -> Spot:
        """Undo `time_of`."""
        return camera, self._origin(camera) + round(time * SECOND)

    def times(self, camera: str) -> list[float]:
        """Return the times of a camera's frames, in order."""
        return [self.time_of(camera, stamp) for stamp in sorted(self._stamps[camera])]

    def _origin(self, camera: str) -> int:
        # A folder's times count its files, also where the first cannot be read.
        return 0 if self.files else self.spans[camera][0]


def thumbnails(feed: Feed, spots: Collection[Spot]) -> dict[Spot, bytes]:
    """Return a small JPEG of each of these frames that can be decoded."""
    cameras, found = feed.settings.active_cameras(), {}
    for spot, frame in _frames_at(feed, spots):
        with suppress(FrameError):
            picture = LazyPicture(frame.image, cameras[spot[0]].rotation, _THUMBNAIL_SIDE)
            found[spot] = to_jpeg(picture.rgb, _THUMBNAIL_QUALITY)
    return found


def ask_about(
    feed: Feed, wanted: Mapping[Spot, Collection[str]], backend: Backend
) -> Iterator[Record]:
    """Yield the records of these checks on these frames, whatever the settings would sample."""
    picked = _Picked(feed, wanted)
    with closing(replay(picked, backend)) as answers:
        for answered in answers:
            record = answered.record
            camera, stamp = picked.spots[record.camera or '', record.timestamp or 0]
            yield replace(
                record,
                camera=camera,
                timestamp=stamp,
                timestamp_seconds=round(stamp / SECOND, 2),
                frame_timestamps=(stamp,),
            )


class _Picked(Feed):
    """Gives each check a camera of its own, so that no frame is asked about more than it needs.

    The frames get stamps a second apart, which makes them a stream without gaps.
    """

    def __init__(self, feed: Feed, wanted: Mapping[Spot, Collection[str]]) -> None:
        vars(self).update(vars(feed))
        self._feed, self._wanted = feed, wanted
        pairs = sorted({(spot[0], check) for spot, checks in wanted.items() for check in checks})
        self._names = {pair: f'extra{index}' for index, pair in enumerate(pairs)}
        self.topics = {name: feed.topics[camera] for (camera, _), name in self._names.items()}
        # The true camera and stamp of each frame so far.
        self.spots: dict[Spot, Spot] = {}
        given, cameras = feed.settings, feed.settings.active_cameras()
        checks = {
            check: replace(
                given.checks[check],
                catch=False,
                cameras=tuple(name for pair, name in self._names.items() if pair[1] == check),
            )
            for _, check in pairs
        }
        self.settings = replace(
            given,
            camera_names=tuple(self.topics),
            cameras={
                name: CameraSettings(rotation=cameras[camera].rotation)
                for (camera, _), name in self._names.items()
            },
            check_names=tuple(checks),
            checks=checks,
            prompt='',
            prompt_from_file='',
            pose_topic='',
            frame_rate=0.0,
            scout_rate=1.0,
            chunk_size=1,
            chunk_overlap=0,
            change_threshold=0.0,
        )

    def note(self, camera: str, placed: Frame | None) -> None:
        """The run has counted these frames already."""

    def frames(self, on_frame: Callable[[], object] = lambda: None) -> Iterator[tuple[str, Frame]]:
        """Yield each wanted frame once for each of its checks."""
        counts: Counter[str] = Counter()
        for spot, frame in _frames_at(self._feed, self._wanted):
            for name in (self._names[spot[0], check] for check in self._wanted[spot]):
                counts[name] += 1
                self.spots[name, counts[name] * SECOND] = spot
                yield name, replace(frame, stamp=counts[name] * SECOND, arrival=counts[name])


def _frames_at(feed: Feed, spots: Collection[Spot]) -> Iterator[tuple[Spot, Frame]]:
    left = set(spots)
    timelines: dict[str, Timeline] = defaultdict(Timeline)
    for camera, frame in feed.frames() if left else ():
        # A stamp of zero is mended as the intake did.
        spot = (camera, timelines[camera].place(frame, 0)[0].stamp)
        if spot in left:
            left.remove(spot)
            yield spot, frame
        if not left:
            return
