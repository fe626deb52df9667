"""Asks the model whether a moment really shows what was searched for."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from vlm_genai_ros.core.frames import Frame
from vlm_genai_ros.core.record import NO, YES, Record
from vlm_genai_ros.imaging.close_ups import close_look
from vlm_genai_ros.imaging.pictures import size_of
from vlm_genai_ros.offline.recordings.recording import IndexedFrame, read_frames
from vlm_genai_ros.offline.replay.single_frames import answer_frames
from vlm_genai_ros.offline.search.moments import Moment
from vlm_genai_ros.pipeline.answering.backend import Backend

# The name of the one check that a search's settings have.
CHECK = 'found'
# The side of the close-up, as a share of the picture's longer side. The box is often beside the
# thing, and on the corridor walk c, 0.4 lost two real things of eleven.
_CLOSE_UP = 0.5
# A recording can only be read from its start, so this many frames are fetched in one go.
_AT_HAND = 16


def question_for(text: str) -> str:
    """Return what the model is asked. On that walk, "really" told a stair rail from a ladder."""
    return text if text.endswith('?') else f'Is there really {text}?'


def confirm(
    moments: Sequence[Moment], backend: Backend, on_moment: Callable[[], object]
) -> Iterator[tuple[IndexedFrame, Mapping[str, Any]]]:
    """Yield each moment's frame with the fields that the model's answer adds to its finding."""
    boxes = {moment.frame: moment.box for moment in moments}
    crops = {entry: _crop(entry, frame, boxes[entry]) for entry, frame in read_frames(boxes)}
    for entry, record in answer_frames(dict.fromkeys(boxes, (CHECK,)), backend, crops=crops):
        on_moment()
        yield entry, _fields(record)


def confirm_in_turn(
    moments: Sequence[Moment], backend: Backend, on_moment: Callable[[], object]
) -> Iterator[tuple[Moment, Mapping[str, Any]]]:
    """Like `confirm`, but in the given order, and asking only when the next answer is wanted."""
    for start in range(0, len(moments), _AT_HAND):
        batch = moments[start : start + _AT_HAND]
        frames = dict(read_frames(moment.frame for moment in batch))
        for moment in batch:
            entry = moment.frame
            crops = {entry: _crop(entry, frames[entry], moment.box)}
            ((_, record),) = answer_frames({entry: (CHECK,)}, backend, crops=crops, at_hand=frames)
            on_moment()
            yield moment, _fields(record)


def _crop(
    entry: IndexedFrame, frame: Frame, box: tuple[float, ...]
) -> dict[str, tuple[float, ...]]:
    size = size_of(frame.image, entry.rotation)
    return {CHECK: close_look(box, size, aspect=1.0, least=_CLOSE_UP)}


def _fields(record: Record) -> dict[str, Any]:
    entry = record.answers[CHECK]
    probability = {} if entry.probability is None else {'probability': entry.probability}
    if entry.answer in (YES, NO):
        return {'confirmed': entry.answer == YES, **probability}
    if entry.is_faint:
        return {'confirmed': None, **probability}
    reason = record.failure or entry.error or f'The model said neither yes nor no: {entry.text}'
    return {'confirmed': None, 'error': reason}
