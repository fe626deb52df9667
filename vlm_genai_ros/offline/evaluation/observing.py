"""Turns records into observations: one for each check and frame."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from vlm_genai_ros.core.record import UNKNOWN, CheckAnswer, Record
from vlm_genai_ros.offline.evaluation.metrics.tracks import Observation
from vlm_genai_ros.offline.recordings.index import IndexedFrame
from vlm_genai_ros.pipeline.answering.scout import SCOUT
from vlm_genai_ros.pipeline.answering.states import MODEL


def observations(
    frames: Sequence[IndexedFrame], record: Record, delay: float = 0.0
) -> Iterator[tuple[str, Observation]]:
    """Yield each check that a record about these frames answers. It has no truth yet."""
    times = [frame.time for frame in frames]
    for check, entry in record.answers.items():
        words = (_chances(entry), entry.doubt, entry.error or record.error or entry.text)
        yield (
            check,
            Observation(
                times,
                entry.answer,
                entry.state or UNKNOWN,
                times[-1] + delay,
                note='. '.join(filter(None, (*words, record.result))),
                probability=entry.probability,
                probabilities=entry.probabilities,
                by=SCOUT if record.by == SCOUT else MODEL,
                frames=frames,
                event=entry.event,
                box=entry.box,
            ),
        )


def one_a_frame(found: Sequence[Observation]) -> tuple[list[Observation], list[bool]]:
    """Return the answers that count, and whether the model agreed in each audit.

    The scout's counts, unless it had none and the model answered that frame. Either way the
    probability is the scout's, so that a check's probabilities are all on one scale.
    """
    scouted = {o.time for o in found if o.by == SCOUT}
    opinions = {o.time: o for o in found if o.by == MODEL and o.answer != UNKNOWN}
    counted, audits = [], []
    for o in (o for o in found if o.by == SCOUT or o.time not in scouted):
        opinion = opinions.get(o.time) if o.by == SCOUT else None
        if opinion and o.answer == UNKNOWN:
            note = f'Scout: {o.note}. Model: {opinion.note}'
            counted.append(
                replace(
                    opinion, probability=o.probability, probabilities=o.probabilities, note=note
                )
            )
            continue
        counted.append(o)
        if opinion:
            audits.append(opinion.answer == o.answer)
    return counted, audits


def _chances(entry: CheckAnswer) -> str:
    if entry.probabilities:
        return ', '.join(f'P({word}) = {p:.2f}' for word, p in entry.probabilities.items())
    return '' if entry.probability is None else f'P(yes) = {entry.probability:.2f}'
