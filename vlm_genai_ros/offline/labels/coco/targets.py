"""Finds the picture, or the frame of a video, that an image of a COCO file is."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from vlm_genai_ros.core.errors import InputError
from vlm_genai_ros.imaging.decoding import decode
from vlm_genai_ros.offline.labels.coco.document import Image, Size
from vlm_genai_ros.offline.labels.coco.file_names import bare_names, frame_number, loosely, path_of
from vlm_genai_ros.offline.labels.matching import Match, Names
from vlm_genai_ros.offline.labels.reading import NO_TIME, Label
from vlm_genai_ros.offline.recordings.recording import Recording
from vlm_genai_ros.sources.images import load_image


@dataclass(frozen=True)
class Target:
    """The frame at `time`. In a folder, it is the `picture`."""

    recording: Recording
    time: float
    picture: Path | None = None


@dataclass(frozen=True)
class _Video:
    times: list[float]
    size: Size


class Targets:
    """The frames of some recordings. A video is read once, when an image is first found in it."""

    def __init__(self, recordings: Sequence[Recording], names: Names) -> None:
        self._names = names
        self._videos = [x for x in recordings if x.path and not x.bag and not x.pictures]
        self._read: dict[Recording, _Video] = {}
        self._by_loose_name: dict[str, set[str]] = defaultdict(set)
        for recording in recordings:
            for picture in recording.pictures:
                self._by_loose_name[loosely(picture.name)].add(picture.name)

    def find(self, image: Image, origin: Path) -> Target | None:
        """Return the frame that an image of the file `origin` is, if these recordings have it."""
        matches = self._pictures(image, origin)
        if len(matches) > 1:
            raise InputError(
                f'{image.file_name!r} could be {matches[0].path} or {matches[1].path}. '
                'Put the file beside its pictures, or give only their folder as a source.'
            )
        if matches:
            return Target(matches[0].recording, matches[0].time or 0.0, matches[0].path)
        number = frame_number(image)
        if number is None or not self._videos:
            return None
        recording = self._video_of(image, origin)
        times = self._video(recording).times
        return Target(recording, times[number]) if number < len(times) else None

    def size(self, target: Target) -> Size:
        """Return the size of a frame, for a file that does not give it."""
        if not target.picture:
            return self._video(target.recording).size
        height, width = load_image(target.picture).shape[:2]
        return width, height

    def _pictures(self, image: Image, origin: Path) -> list[Match]:
        bare = bare_names(image)
        for name in dict.fromkeys([image.file_name, str(path_of(image)), *bare]):
            if found := self._named(name, origin):
                return found
        alike = {name for each in bare for name in self._by_loose_name.get(loosely(each), ())}
        return [match for name in sorted(alike) for match in self._named(name, origin)]

    def _named(self, name: str, origin: Path) -> list[Match]:
        return self._names.matches(Label(NO_TIME, NO_TIME, '', '', file=name, origin=origin))

    def _video_of(self, image: Image, origin: Path) -> Recording:
        """CVAT does not name the video, so among several, the paths have to."""
        if len(self._videos) == 1:
            return self._videos[0]
        names = [*reversed(path_of(image).parent.parts), origin.stem]
        names += reversed(origin.absolute().parent.parts)
        for name in names:
            found = [x for x in self._videos if x.path and name in (x.path.stem, x.path.name)]
            if len(found) == 1:
                return found[0]
        first, second, *_ = (video.name for video in self._videos)
        raise InputError(
            f'{image.file_name!r} could be a frame of {first} or of {second}. '
            f'Call the file as its video is called, such as {Path(first).stem}.json.'
        )

    def _video(self, recording: Recording) -> _Video:
        if recording not in self._read:
            size = None
            for _, frame in recording.read():
                size = size or decode(frame.image).shape[1::-1]
            if size is None or recording.problems():
                raise InputError(
                    f'the frames of {recording.name} cannot be counted, since some are lost. '
                    'Export the pictures too, and give their folder as the source.'
                )
            index = next(iter(recording.index.values()))
            self._read[recording] = _Video([frame.time for frame in index], (size[0], size[1]))
        return self._read[recording]
