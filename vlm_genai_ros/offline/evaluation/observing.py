"""Turns records into observations: one for each check and frame."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from vlm_genai_ros.core.found import found_boxes
from vlm_genai_ros.core.record import NO, UNKNOWN, YES, CheckAnswer, Record
from vlm_genai_ros.offline.evaluation.metrics.tracks import Observation
from vlm_genai_ros.offline.recordings.recording import IndexedFrame
from vlm_genai_ros.pipeline.answering.scout import DETECTOR, SCOUT
from vlm_genai_ros.pipeline.answering.states import MODEL


def observations(
    frames: Sequence[IndexedFrame], record: Record, delay: float = 0.0
) -> Iterator[tuple[str, Observation]]:
    """Yield each check that a record about these frames answers. It has no truth yet."""
    times = [frame.time for frame in frames]
    for check, entry in record.answers.items():
        remarks = (
            _chances(entry),
            entry.doubt,
            entry.error or record.error or entry.text,
            record.result,
        )
        observation = Observation(
            times=times,
            answer=entry.answer,
            state=entry.state or UNKNOWN,
            known_at=times[-1] + delay,
            note='. '.join(filter(None, remarks)),
            probability=entry.probability,
            probabilities=entry.probabilities,
            by=_author(record, entry),
            frames=frames,
            event=entry.event,
            boxes=found_boxes(entry),
            doubted=[each.found for each in entry.candidates or () if each.lead >= 0],
            is_close_up=record.close_up is not None,
        )
        yield check, observation


def who_was_asked(record: Record) -> str | None:
    """Return the model if it had a part in a record, or else the scout, or else None.

    Nobody is asked about a picture that shows nothing, or in which the detector saw nothing.
    """
    if record.by:
        return SCOUT if record.by == SCOUT else None
    asked = {_author(record, entry) for entry in record.answers.values() if entry.was_asked}
    if MODEL in asked or record.close_up or record.result is not None or not record.answers:
        return MODEL
    return SCOUT if asked else None


def one_a_frame(
    found: Sequence[Observation], is_taught: bool, is_about: bool
) -> tuple[list[Observation], list[bool]]:
    """Return the answers that count, and whether the model agreed in each audit.

    The scout's counts, unless it had none and the model answered that frame. A taught check keeps
    only the scout's probabilities, so that they are all on the scale of its `taught_threshold`.
    """
    found = _with_close_ups(found, is_about)
    scouted = {o.time for o in found if o.by == SCOUT}
    opinions = {o.time: o for o in found if o.by == MODEL and o.answer != UNKNOWN}
    counted = []
    audits = []
    for o in found:
        if o.by != SCOUT:
            if o.time not in scouted:
                counted.append(
                    replace(o, probability=None, probabilities=None) if is_taught else o
                )
            continue
        opinion = opinions.get(o.time)
        if opinion and o.answer == UNKNOWN:
            counted.append(_settled(doubt=o, opinion=opinion))
            continue
        counted.append(o)
        if opinion:
            audits.append(opinion.answer == o.answer)
    return counted, audits


def _with_close_ups(found: Sequence[Observation], is_about: bool) -> list[Observation]:
    """Let each answer about one thing settle the frame that was waiting for it, if any."""
    frames: list[Observation] = []
    waiting = None
    for o in found:
        if not o.is_close_up:
            frames.append(replace(o, by=MODEL) if is_about and not o.is_undetected else o)
            waiting = o if o.answer == UNKNOWN else None
        elif waiting and is_about:
            # The state is over all things in view.
            frames[-1] = replace(waiting, answer=o.state, state=o.state, by=MODEL)
        elif waiting and waiting.doubted:
            # The scout's answer stands unless the model has another.
            answer = o.answer if o.answer != UNKNOWN else waiting.doubted[0].answer or YES
            boxes = [replace(each, answer=answer) for each in waiting.doubted] * (answer != NO)
            frames[-1] = replace(waiting, answer=answer, state=o.state, boxes=boxes)
            frames[-1].note = f'Scout: {waiting.note}. Model: {o.note}'
            waiting = None
    return frames


def _settled(doubt: Observation, opinion: Observation) -> Observation:
    return replace(
        opinion,
        probability=doubt.probability,
        probabilities=doubt.probabilities,
        note=f'Scout: {doubt.note}. Model: {opinion.note}',
    )


def _author(record: Record, entry: CheckAnswer) -> str:
    if entry.undetected:
        return DETECTOR
    return record.by or entry.by or MODEL


def _chances(entry: CheckAnswer) -> str:
    if entry.probabilities:
        return ', '.join(f'P({word}) = {p:.2f}' for word, p in entry.probabilities.items())
    return '' if entry.probability is None else f'P(yes) = {entry.probability:.2f}'
