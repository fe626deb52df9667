"""Teaches a check from labels that point at the thing: first where it is, then how it is."""

from collections import Counter
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace

import numpy as np

from vlm_genai_ros.core.errors import FrameError
from vlm_genai_ros.core.record import NO
from vlm_genai_ros.imaging.pictures import Picture
from vlm_genai_ros.offline.labels.reading import Label
from vlm_genai_ros.offline.labels.split import Split, folds
from vlm_genai_ros.offline.recordings.index import IndexedFrame
from vlm_genai_ros.offline.recordings.recording import read_frames
from vlm_genai_ros.offline.teaching import quality
from vlm_genai_ros.offline.teaching.close_fitting import fit_close_look
from vlm_genai_ros.offline.teaching.point_fitting import Example, PointFitter
from vlm_genai_ros.offline.teaching.result import FEWEST_OF_EACH, Trained, counted, thinned
from vlm_genai_ros.scout.encoder import Encoder
from vlm_genai_ros.scout.locator import fitted
from vlm_genai_ros.scout.point_head import Sighting
from vlm_genai_ros.scout.scout import close_picture, crop_for_model
from vlm_genai_ros.scout.taught import Taught, answers_of
from vlm_genai_ros.settings.cameras_and_checks import Check

# More frames than these cost time and memory, and teach or score no better.
_MOST_POINTED, _MOST_OTHERS, _MOST_SCORED = 100, 120, 200
# Up to so many labels, their mirror images teach too, as the thing seen from its other side.
_MOST_MIRRORED = 80
# The frames on which the model is tried, as a second opinion.
_HARDEST = 16
# A check alone doubts from 0.38 to 0.62. Each of several gets a narrower band.
_SURE_FROM = 0.5
Features = Mapping[IndexedFrame, np.ndarray]


def absent_answer(check: Check, rows: Collection[Label]) -> str | None:
    """Return the answer that means that the thing is not there, which is empty if none does.

    Return None if the rows cannot teach with points.
    """
    points = Counter(row.answer for row in rows if row.point)
    unpointed = [answer for answer in answers_of(check) if not points[answer]]
    if points.total() < FEWEST_OF_EACH or len(unpointed) > 1:
        return None
    return ''.join(unpointed) if check.choices else NO


def frames_for_points(split: Split, most: int | None) -> Split:
    """Return the part of the split that is used. Frames with a point are kept first."""
    labels = split.teaching
    if most:
        pointed = {labels[frame] for frame in split.points}
        labels = thinned(
            {f: a for f, a in labels.items() if f in split.points or a not in pointed}, most
        )
    kept = thinned({f: a for f, a in labels.items() if f in split.points}, _MOST_POINTED)
    kept |= thinned({f: a for f, a in labels.items() if f not in split.points}, _MOST_OTHERS)
    teaching = {frame: answer for frame, answer in labels.items() if frame in kept}
    return replace(split, teaching=teaching, scoring=thinned(split.scoring, _MOST_SCORED))


def frames_to_mirror(split: Split) -> Collection[IndexedFrame]:
    """Return the frames whose mirror images teach as well."""
    return split.teaching if len(split.teaching) <= _MOST_MIRRORED else ()


def read_features(
    frames: Collection[IndexedFrame],
    to_mirror: Collection[IndexedFrame],
    encoder: Encoder,
    on_frame: Callable[[], object],
) -> tuple[Features, Features]:
    """Return the locator's features of each frame that can be decoded, and of mirror images."""
    features, mirrored = {}, {}
    for entry, frame in read_frames(frames):
        on_frame()
        try:
            rgb = fitted(Picture(frame.image, entry.rotation, 0).rgb)
            features[entry] = encoder.locator.features(rgb).astype(np.float16)
            if entry in to_mirror:
                seen = encoder.locator.features(rgb[:, ::-1].copy())
                mirrored[entry] = seen[:, ::-1].astype(np.float16)
        except FrameError as error:
            entry.recording.refuse(str(error))
    return features, mirrored


class PointTrainer:
    """One check, as one `among` so many, with the `features` of the frames of its split."""

    def __init__(
        self,
        check: Check,
        absent: str,
        split: Split,
        features: Features,
        mirrored: Features,
        encoder: Encoder,
    ) -> None:
        self._check, self._absent, self._features, self._encoder = check, absent, features, encoder
        self._labels, self._sample = (
            {frame: answer for frame, answer in each.items() if frame in features}
            for each in (split.teaching, split.scoring)
        )
        # Another check's mirror images are left out, so that it teaches the same beside any.
        mirrored = mirrored if frames_to_mirror(split) else {}
        examples = [
            Example(
                features[frame], answer != absent, split.points.get(frame), mirrored.get(frame)
            )
            for frame, answer in self._labels.items()
        ]
        self._points = sum(bool(example.point) for example in examples)
        self._fitter = PointFitter(examples, check.region, is_alone=bool(check.choices))

    def learn(self, name: str, among: int) -> Trained:
        """Fit it, set its cut on held-out stretches, and say how good it is."""
        check, labels, encoder = self._check, self._labels, self._encoder
        scores = self._fitter.held_out(folds(list(labels), quality.STRETCHES))
        head = self._fitter.fit(scores)
        logits = head.calibration[0] * (scores - head.calibration[1])
        sightings = {
            frame: head.sight(self._features[frame].astype(np.float32), check.region)
            for frame in (*labels, *self._sample)
        }
        present = [answer for answer in answers_of(check) if answer != self._absent]
        hardest = self._hardest(logits)
        needed = [f for f in sightings if f in self._sample or labels[f] != self._absent]
        close, crops = self._look(sightings, needed * (len(present) > 1), hardest)
        taught = Taught(
            check.question,
            answers_of(check),
            check.region,
            encoder.model,
            encoder.fingerprint,
            _SURE_FROM * among**-0.5,
            point_head=head,
            absent=self._absent,
        )
        said = [present[0] if logit >= 0 else self._absent for logit in logits]
        if close:
            seen = {frame: labels[frame] for frame in labels if frame in close}
            close_head, held_out = fit_close_look(check, present, seen, close, encoder)
            taught = replace(taught, head=close_head)
            said = [
                held_out.get(frame, '') if answer != self._absent else answer
                for frame, answer in zip(labels, said, strict=True)
            ]
        notes = [
            f'Taught on {len(labels)} frames, {self._points} of them with a point: '
            f'{counted(labels.values(), check)}.',
            self._quality(taught, sightings, close, said, np.isnan(logits)),
        ]
        return Trained(name, taught, labels, notes, crops=crops)

    def _hardest(self, logits: np.ndarray) -> list[IndexedFrame]:
        """Return the frames of each answer that were nearest to the cut while held out."""
        frames, answers = list(self._labels), answers_of(self._check)
        ordered = [frames[index] for index in np.argsort(np.abs(logits)).tolist()]
        each = max(_HARDEST // len(answers), FEWEST_OF_EACH)
        return [f for a in answers for f in [f for f in ordered if self._labels[f] == a][:each]]

    def _look(
        self,
        sightings: Mapping[IndexedFrame, Sighting],
        closely: Collection[IndexedFrame],
        for_model: Collection[IndexedFrame],
    ) -> tuple[dict[IndexedFrame, np.ndarray], dict[IndexedFrame, tuple[float, ...]]]:
        """Return the embeddings of some frames' close looks, and the model's crops of others."""
        close, crops = {}, {}
        for entry, frame in read_frames({*closely, *for_model}):
            rgb, seen = Picture(frame.image, entry.rotation, 0).rgb, sightings[entry]
            if entry in closely:
                close[entry] = self._encoder.embed(close_picture(self._encoder, rgb, seen.extent))
            if entry in for_model:
                crops[entry] = crop_for_model(rgb, seen.box)
        return close, crops

    def _quality(
        self,
        taught: Taught,
        sightings: Mapping[IndexedFrame, Sighting],
        close: Mapping[IndexedFrame, np.ndarray],
        held_out: Sequence[str],
        is_unknown: np.ndarray,
    ) -> str:
        if not quality.too_few(self._sample, taught.answers):
            alone = replace(self._check, second_opinion=False, taught_threshold=None)
            said = [taught.located(sightings[f], close.get(f), alone).answer for f in self._sample]
            return quality.on_sample(said, self._sample, taught.answers)
        if lacking := quality.too_few(self._labels, taught.answers):
            return f'Cannot tell how good it is: the labels have {lacking}.'
        truth = list(self._labels.values())
        if is_unknown.any():
            return quality.in_one_stretch(
                Counter(np.array(truth)[is_unknown]).most_common(1)[0][0]
            )
        where = f'On {quality.STRETCHES} stretches, each held out'
        return quality.figures(where, held_out, truth, taught.answers)
