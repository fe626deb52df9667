"""Fits heads to labels that point at the thing: first where it is, then how it is."""

from collections import Counter
from dataclasses import replace

import numpy as np

from vlm_genai_ros.offline.recordings.recording import IndexedFrame
from vlm_genai_ros.offline.teaching import marked
from vlm_genai_ros.offline.teaching.close_fitting import CloseLook, fit_close_look
from vlm_genai_ros.offline.teaching.fit import Fit, HardCase
from vlm_genai_ros.offline.teaching.footage import Footage
from vlm_genai_ros.offline.teaching.lesson import FEWEST_OF_EACH, Lesson, Marking
from vlm_genai_ros.offline.teaching.point_fitting import PointFitter
from vlm_genai_ros.offline.teaching.quality import OneStretch, over_frames, stretches
from vlm_genai_ros.scout.scout import close_picture, located
from vlm_genai_ros.scout.taught import answers_of

# Frames on which the model is tried as a second opinion. It takes seconds for each.
_HARDEST = 16


def fit_pointed(lesson: Lesson, marking: Marking, footage: Footage) -> Fit:
    """Fit the head that finds the thing, and with several answers, one that tells them apart."""
    check = lesson.check
    labels = lesson.labels
    encoder = footage.encoder
    examples = marked.examples_of(lesson, marking, footage)
    fitter = PointFitter(examples, check.region, is_alone=bool(check.choices))
    held_out_scores = fitter.held_out(stretches(labels))
    head = fitter.fit(held_out_scores)
    slope, cut = head.calibration
    held_out_logits = slope * (held_out_scores - cut)
    best = {frame: marked.sight(head, frame, lesson, footage)[0] for frame in labels}

    present = marked.present_answers(lesson, marking)
    close_head = None
    held_out_states = dict.fromkeys(labels, present[0])
    if len(present) > 1:
        with_thing = [frame for frame, answer in labels.items() if answer != marking.absent]
        embeddings = {
            frame: encoder.embed(close_picture(encoder, rgb, best[frame].extent))
            for frame, rgb in marked.pictures_of(with_thing)
        }
        looks = [CloseLook(frame, labels[frame], embeddings[frame]) for frame in with_thing]
        close_head, states = fit_close_look(check, present, looks, encoder)
        held_out_states = dict(zip(with_thing, states, strict=True))
    taught = marked.taught_of(lesson, footage, head, close_head)

    def on_scoring_rows() -> list[str]:
        alone = replace(check, second_opinion=False, taught_threshold=None)
        said = {
            frame: located(taught, alone, marked.sight(head, frame, lesson, footage), rgb, encoder)
            for frame, rgb in marked.pictures_of(lesson.scoring)
        }
        return [said[frame].answer for frame in lesson.scoring]

    def held_out() -> list[str] | OneStretch:
        pairs = list(zip(labels, held_out_logits, strict=True))
        unscored = Counter(labels[frame] for frame, logit in pairs if np.isnan(logit))
        if unscored:
            return OneStretch(max(unscored, key=unscored.__getitem__))
        # A thing that is found where there is none has no close look, and is wrong in any state.
        return [held_out_states.get(f, '') if x >= 0 else marking.absent for f, x in pairs]

    hard_cases = {f: HardCase(best[f].box, labels[f]) for f in _hardest(lesson, held_out_logits)}
    return Fit(lesson, taught, over_frames(lesson, on_scoring_rows, held_out), hard_cases)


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
