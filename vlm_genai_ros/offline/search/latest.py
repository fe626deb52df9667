"""Finds the latest moment that the model confirms, with few questions."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from vlm_genai_ros.core.frames import SECOND, YEAR_2000
from vlm_genai_ros.offline.recordings.recording import IndexedFrame, Recording
from vlm_genai_ros.offline.search.moments import Moment

# The fields that the model's answer adds to a finding.
Answer = Mapping[str, Any]
# A key that sorts moments from the earliest to the latest.
Recency = Callable[[Moment], tuple[int, int]]


def recency_among(frames: Iterable[IndexedFrame]) -> Recency:
    """Return the order of the moments' ends, given all sampled frames in their sources' order."""
    positions: dict[Recording, int] = {}
    starts: dict[tuple[Recording, str], int] = {}
    for frame in frames:
        positions.setdefault(frame.recording, len(positions))
        # The times go on counting where the stamps start again, so only the first stamp is used.
        starts.setdefault(
            (frame.recording, frame.camera), frame.stamp - round(frame.time * SECOND)
        )

    def recency(moment: Moment) -> tuple[int, int]:
        recording = moment.frame.recording
        end = starts[recording, moment.frame.camera] + round(moment.span[1] * SECOND)
        # Without a date, only the order of the sources tells which came later.
        return len(positions) if end >= YEAR_2000 else positions[recording], end

    return recency


def last_sighting(
    moments: Sequence[Moment],
    recency: Recency,
    top: int,
    ask: Callable[[Sequence[Moment]], Iterable[tuple[Moment, Answer]]],
) -> dict[Moment, Answer]:
    """Return the last sighting, if there is one, and the later moments that were not confirmed.

    `moments` come best first. The `top` best are asked about, latest first, up to the first yes.
    Earlier sightings may have kept a later one out of those. So the same is done with the moments
    after that yes, until none of the `top` best is confirmed. To ask about all moments would take
    long, and give the model that many chances of a wrong yes.
    """
    answers: dict[Moment, Answer] = {}
    sighting: list[Moment] = []
    later = list(moments)
    while unasked := [moment for moment in later[:top] if moment not in answers]:
        for moment, answer in ask(sorted(unasked, key=recency, reverse=True)):
            answers[moment] = answer
            if answer['confirmed']:
                sighting = [moment]
                later = [other for other in later if recency(other) > recency(moment)]
                break
    return {moment: answers[moment] for moment in (*sighting, *later[:top])}
