"""Fits heads to labels that point at the thing: first where it is, then how it is."""

from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import replace

import numpy as np

from vlm_genai_ros.imaging.pictures import Picture
from vlm_genai_ros.offline.recordings.recording import IndexedFrame, read_frames
from vlm_genai_ros.offline.teaching.close_fitting import fit_close_look
from vlm_genai_ros.offline.teaching.fit import Fit
from vlm_genai_ros.offline.teaching.footage import Footage
from vlm_genai_ros.offline.teaching.lesson import FEWEST_OF_EACH, Lesson, Pointing
from vlm_genai_ros.offline.teaching.point_fitting import Example, PointFitter
from vlm_genai_ros.offline.teaching.quality import OneStretch, stretches
from vlm_genai_ros.scout.encoder import Encoder
from vlm_genai_ros.scout.point_head import Sighting
from vlm_genai_ros.scout.scout import close_picture, crop_for_model
from vlm_genai_ros.scout.taught import Taught, answers_of

# Labels. Up to so many, mirror images teach too. They double the work, and more labels need none.
_MOST_MIRRORED = 80
# Frames on which the model is tried as a second opinion. It takes seconds for each.
_HARDEST = 16
# Logits. A check alone doubts from 0.38 to 0.62. Each of several gets a narrower band.
_SURE_FROM = 0.5


def is_mirrored(lesson: Lesson) -> bool:
    """Say whether the frames' mirror images teach too, as the thing seen from its other side."""
    return len(lesson.labels) <= _MOST_MIRRORED


def fit_pointed(lesson: Lesson, footage: Footage) -> Fit:
    """Fit the head that finds the thing, and with several answers, one that tells them apart."""
    assert lesson.pointing
    check = lesson.check
    labels = lesson.labels
    absent = lesson.pointing.absent
    present = [answer for answer in answers_of(check) if answer != absent]

    examples = _examples(lesson, lesson.pointing, footage)
    fitter = PointFitter(examples, check.region, is_alone=bool(check.choices))
    held_out_scores = fitter.held_out(stretches(labels))
    point_head = fitter.fit(held_out_scores)
    slope, cut = point_head.calibration
    held_out_logits = slope * (held_out_scores - cut)
    sightings = {
        frame: point_head.sight(footage.patches[frame].features.astype(np.float32), check.region)
        for frame in (*labels, *lesson.scoring)
    }

    with_thing = {frame: answer for frame, answer in labels.items() if answer != absent}
    close_looks, crops = _look_closely(
        sightings,
        footage.encoder,
        to_embed={*with_thing, *lesson.scoring} if len(present) > 1 else (),
        to_crop=_hardest(lesson, held_out_logits),
    )
    close_head = None
    held_out_states = dict.fromkeys(labels, present[0])
    if close_looks:
        close_head, held_out_states = fit_close_look(
            check, present, labels=with_thing, embeddings=close_looks, encoder=footage.encoder
        )
    taught = Taught(
        question=check.question,
        answers=answers_of(check),
        region=check.region,
        scout=footage.encoder.model,
        fingerprint=footage.encoder.fingerprint,
        sure_from=_SURE_FROM * len(footage.checks) ** -0.5,
        head=close_head,
        point_head=point_head,
        absent=absent,
    )

    def on_scoring_rows() -> list[str]:
        alone = replace(check, second_opinion=False, taught_threshold=None)
        return [
            taught.located(sightings[frame], close_looks.get(frame), alone).answer
            for frame in lesson.scoring
        ]

    def held_out() -> list[str] | OneStretch:
        pairs = list(zip(labels, held_out_logits, strict=True))
        unscored = Counter(labels[frame] for frame, logit in pairs if np.isnan(logit))
        if unscored:
            return OneStretch(max(unscored, key=unscored.__getitem__))
        # A thing that is found where there is none has no close look, and is wrong in any state.
        return [held_out_states.get(f, '') if logit >= 0 else absent for f, logit in pairs]

    return Fit(taught=taught, on_scoring_rows=on_scoring_rows, held_out=held_out, crops=crops)


def _examples(lesson: Lesson, pointing: Pointing, footage: Footage) -> list[Example]:
    return [
        Example(
            features=footage.patches[frame].features,
            is_there=answer != pointing.absent,
            point=pointing.points.get(frame),
            # Another check's mirror images are left out, so that it teaches the same beside any.
            mirrored=footage.patches[frame].mirrored if is_mirrored(lesson) else None,
        )
        for frame, answer in lesson.labels.items()
    ]


def _hardest(lesson: Lesson, held_out_logits: np.ndarray) -> list[IndexedFrame]:
    """Return the frames of each answer that were nearest to the cut while held out."""
    frames = list(lesson.labels)
    by_doubt = [frames[index] for index in np.argsort(np.abs(held_out_logits))]
    answers = answers_of(lesson.check)
    of_each = max(_HARDEST // len(answers), FEWEST_OF_EACH)
    hardest = []
    for answer in answers:
        hardest += [frame for frame in by_doubt if lesson.labels[frame] == answer][:of_each]
    return hardest


def _look_closely(
    sightings: Mapping[IndexedFrame, Sighting],
    encoder: Encoder,
    to_embed: Collection[IndexedFrame],
    to_crop: Collection[IndexedFrame],
) -> tuple[dict[IndexedFrame, np.ndarray], dict[IndexedFrame, tuple[float, ...]]]:
    """Return the embeddings of some frames' close looks, and the model's crops of others."""
    embeddings = {}
    crops = {}
    for entry, frame in read_frames({*to_embed, *to_crop}):
        rgb = Picture(frame.image, entry.rotation, 0).rgb
        if entry in to_embed:
            embeddings[entry] = encoder.embed(close_picture(encoder, rgb, sightings[entry].extent))
        if entry in to_crop:
            crops[entry] = crop_for_model(rgb, sightings[entry].box)
    return embeddings, crops
