"""Sorts the records about one recording into tracks, and holds them against its labels."""

from collections import defaultdict
from collections.abc import Sequence

from vlm_genai_ros.core.record import Record
from vlm_genai_ros.offline.evaluation.metrics.tracks import Observation, Track
from vlm_genai_ros.offline.evaluation.observing import observations, one_a_frame
from vlm_genai_ros.offline.labels.box_matching import match_boxes
from vlm_genai_ros.offline.labels.label_set import LabelSet
from vlm_genai_ros.offline.labels.truth import Truth
from vlm_genai_ros.offline.recordings.fingerprints import find_again
from vlm_genai_ros.offline.recordings.recording import IndexedFrame, Recording
from vlm_genai_ros.offline.replay.estimate import Timed
from vlm_genai_ros.scout.scout import LocalScout

# A record, with the frames that it is about.
_Framed = tuple[Sequence[IndexedFrame], Record]


class RecordingTracks:
    """A track for each camera and check. It is made from replay's records, once all are there."""

    def __init__(
        self,
        recording: Recording,
        labels: LabelSet,
        scout: LocalScout | None,
        replayed: Sequence[Timed],
    ) -> None:
        self._recording = recording
        self._tracks = _empty_tracks(recording, labels, scout)
        found = _by_track([(self._frames(timed), timed.record) for timed in replayed])
        for key, track in self._tracks.items():
            track.replayed, track.audits = self._judged(track, found[key])

    @property
    def tracks(self) -> list[Track]:
        """Those of all cameras and checks."""
        return list(self._tracks.values())

    def unanswered(self) -> dict[IndexedFrame, list[str]]:
        """Return the singly labelled frames that have no record, with their checks."""
        settings = self._recording.settings
        wanted = defaultdict(list)
        for (camera, name), track in self._tracks.items():
            check = settings.checks[name]
            # One frame says nothing about how the model does on longer chunks.
            if settings.chunk_size > 1 and not (check.taught or check.is_dependent):
                continue
            times = {label.start for label in track.labels.rows if label.start == label.end}
            times -= {observation.time for observation in track.replayed}
            frames = {f.time: f for f in self._recording.index[camera] if f.time in times}
            for time, frame in frames.items():
                if track.labels.of([time]):
                    wanted[frame].append(name)
        return dict(wanted)

    def add_extra(self, answers: Sequence[tuple[IndexedFrame, Record]]) -> None:
        """Take all the records about the `unanswered` frames."""
        found = _by_track([([frame], record) for frame, record in answers])
        for key, track in self._tracks.items():
            track.extra, _ = self._judged(track, found[key])

    def add_live(self, live: Timed) -> None:
        """Take one record of the live estimate."""
        for check, seen in observations(self._frames(live), live.record, delay=live.seconds):
            self._tracks[live.camera, check].live.append(seen)

    def _judged(
        self, track: Track, found: Sequence[Observation]
    ) -> tuple[list[Observation], list[bool]]:
        is_about = bool(self._recording.settings.checks[track.check].about)
        counted, audits = one_a_frame(found, track.labels.is_taught, is_about)
        for observation in counted:
            observation.truth = track.labels.of(observation.times)
            things = track.labels.things_at(observation.time)
            if track.gives_boxes and observation.truth and things is not None:
                observation.matched = match_boxes(observation.boxes, things, track.labels.counts)
        return counted, audits

    def _frames(self, timed: Timed) -> list[IndexedFrame]:
        return [self._recording.index[timed.camera][number] for number in timed.numbers]


def _empty_tracks(
    recording: Recording, labels: LabelSet, scout: LocalScout | None
) -> dict[tuple[str, str], Track]:
    taught = scout.taught if scout else {}
    fingerprints = {name: each.taught_on for name, each in taught.items() if each.taught_on}
    teaching_frames = find_again(recording, fingerprints)
    tracks = {}
    for camera, own in recording.cameras.items():
        for name, check in own.checks.items():
            taught_on = [(frame.time, frame.time) for frame in teaching_frames.get(name, ())]
            file = taught.get(name)
            truth = Truth(
                labels.on(recording, camera, name),
                recording.times(camera),
                choices=check.choices,
                taught_on=taught_on if check.taught else None,
                region=check.region,
                absent=file.absent if file else '',
            )
            tracks[camera, name] = Track(
                stream=recording.title(camera),
                labels=truth,
                check=name,
                key=(recording.name, recording.topics[camera]),
                files=[picture.name for picture in recording.pictures],
                gives_boxes=check.is_detected or bool(file and file.thing_head),
            )
    return tracks


def _by_track(records: Sequence[_Framed]) -> dict[tuple[str, str], list[Observation]]:
    found = defaultdict(list)
    for frames, record in records:
        for check, observation in observations(frames, record):
            found[frames[0].camera, check].append(observation)
    return found
