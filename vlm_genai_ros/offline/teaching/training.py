"""Takes each check to the way of teaching that suits its labels."""

from collections.abc import Mapping, Sequence

from vlm_genai_ros.core.errors import InputError
from vlm_genai_ros.core.progress import Progress
from vlm_genai_ros.offline.labels.label_set import LabelSet
from vlm_genai_ros.offline.labels.reading import SCORE
from vlm_genai_ros.offline.recordings.embedding_cache import CachedEncoder
from vlm_genai_ros.offline.recordings.embeddings import Embeddings
from vlm_genai_ros.offline.recordings.index import IndexedFrame, spread
from vlm_genai_ros.offline.teaching.fitting import texts_of
from vlm_genai_ros.offline.teaching.from_labels import learn_from_labels
from vlm_genai_ros.offline.teaching.from_model import DEFAULT_LABELS, learn_from_model
from vlm_genai_ros.offline.teaching.from_points import (
    PointTrainer,
    absent_answer,
    frames_for_points,
    frames_to_mirror,
    read_features,
)
from vlm_genai_ros.offline.teaching.result import FEWEST_OF_EACH, Trained, need_every_answer
from vlm_genai_ros.offline.teaching.trainer import Trainer
from vlm_genai_ros.pipeline.answering.backend import Backend
from vlm_genai_ros.settings.cameras_and_checks import Check

# So many frames from all over the footage show what is usual in it.
_BACKGROUND = 600


class Training:
    """Making one reads the recordings. `most` bounds the labels that are used for each check."""

    def __init__(
        self,
        checks: Mapping[str, Check],
        labels: LabelSet,
        encoder: CachedEncoder,
        most: int | None,
        seed: int,
        progress: Progress,
    ) -> None:
        self._checks, self._labels, self._embeddings = checks, labels, Embeddings(encoder)
        self._most, self._seed, self._progress = most, seed, progress
        self._sampled: list[IndexedFrame] = []
        for recording in labels.recordings:
            with progress(f'Reading {recording.name}', recording.expected_frames) as on_frame:
                self._sampled += recording.sample(on_frame)

    def from_model(self, backend: Backend) -> list[Trained]:
        """Teach every check from the model's answers."""
        results = []
        for frames, trainers in self._trainers(list(self._checks)):
            most, among = min(self._most or DEFAULT_LABELS, len(frames)), len(self._checks)
            with self._progress('The model labels', most) as on_frame:
                results += learn_from_model(
                    trainers, frames, backend, most, among, self._seed, on_frame
                )
        return results

    def from_labels(self) -> list[Trained]:
        """Teach every check from its labels: with points where they have enough."""
        rows = {n: [x for x in self._labels.about(n) if x.use != SCORE] for n in self._checks}
        absent = {name: absent_answer(check, rows[name]) for name, check in self._checks.items()}
        results = self._with_points({n: a for n, a in absent.items() if a is not None})
        for frames, trainers in self._trainers([n for n in absent if absent[n] is None]):
            with self._progress('Fitting', len(trainers)) as on_check:
                for trainer in trainers:
                    split, among = self._labels.split(trainer.name, frames), len(self._checks)
                    result = learn_from_labels(trainer, split, self._most, among, self._seed)
                    if any(row.point for row in rows[trainer.name]):
                        result.notes.append(
                            f'Its points were not used. That takes {FEWEST_OF_EACH}, and some '
                            'for each answer but one.'
                        )
                    results[trainer.name] = result
                    on_check()
        return [results[name] for name in self._checks]

    def _with_points(self, absent: Mapping[str, str]) -> dict[str, Trained]:
        splits, results, encoder = {}, {}, self._embeddings.encoder
        for name in absent:
            # A point is true only of its own frame, whether the scout would sample that or not.
            own = {*self._frames_of(name), *self._labels.single_frames(name)}
            indexes = (each for r in self._labels.recordings for each in r.index.values())
            frames = [frame for index in indexes for frame in index if frame in own]
            splits[name] = split = frames_for_points(self._labels.split(name, frames), self._most)
            check, fix = self._checks[name], 'vlm-genai label finds them'
            whose = 'the teaching labels, away from the scoring sample,'
            need_every_answer(name, check, split.teaching.values(), whose, fix)
            if sum(frame in split.points for frame in split.teaching) < FEWEST_OF_EACH:
                raise InputError(
                    f'The check {name} has under {FEWEST_OF_EACH} points that can teach. '
                    'See their times, or point at it in more frames.'
                )
        if not splits:
            return {}
        wanted = {
            frame for split in splits.values() for frame in (*split.teaching, *split.scoring)
        }
        to_mirror = {frame for split in splits.values() for frame in frames_to_mirror(split)}
        with self._progress('Looking at the labelled frames', len(wanted)) as on_frame:
            features = read_features(wanted, to_mirror, encoder, on_frame)
        with self._progress('Fitting', len(splits)) as on_check:
            for name, split in splits.items():
                trainer = PointTrainer(self._checks[name], absent[name], split, *features, encoder)
                results[name] = trainer.learn(name, len(self._checks))
                on_check()
        return results

    def _trainers(self, names: Sequence[str]) -> list[tuple[list[IndexedFrame], list[Trainer]]]:
        """Return the checks' trainers, in groups that share their cameras and so their frames."""
        groups: dict[tuple[IndexedFrame, ...], list[str]] = {}
        for name in names:
            groups.setdefault(tuple(self._frames_of(name)), []).append(name)
        embeddings, made = self._embeddings, []
        # All at once, since each new text loads the text tower.
        embeddings.encoder.embed_texts([t for name in names for t in texts_of(self._checks[name])])
        for frames, own in groups.items():
            some = spread(frames, _BACKGROUND)
            with self._progress('Looking at the footage', len(some)) as on_frame:
                background = embeddings.of(embeddings.embed(some, on_frame))
            trainers = [Trainer(name, self._checks[name], embeddings, background) for name in own]
            made.append((list(frames), trainers))
        return made

    def _frames_of(self, name: str) -> list[IndexedFrame]:
        return [f for f in self._sampled if name in f.recording.cameras[f.camera].checks]
