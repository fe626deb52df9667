"""How far a check's labels have come, and what to tell the person about that."""

import shlex
from collections.abc import Sequence
from dataclasses import dataclass

from vlm_genai_ros.core.record import YES
from vlm_genai_ros.offline.labelling.progress import CheckProgress
from vlm_genai_ros.offline.labels.marks import are_all
from vlm_genai_ros.offline.teaching.lesson import FEWEST_OF_EACH, lacking
from vlm_genai_ros.offline.teaching.quality import (
    FEWEST_FOR_FIGURE,
    OneStretch,
    TooFew,
    in_one_stretch,
    too_few,
)
from vlm_genai_ros.offline.teaching.wording import listed

# Labelled frames that the page asks for. The `pointing` benchmark's figures are from so many.
GOAL = 40
# Frames with boxes that it asks for. Each shows several things, and all that is not one.
BOX_GOAL = 12


@dataclass(frozen=True)
class Standing:
    """A check has `count` rows in the file, and they give `frames` frames to teach from.

    If it `has_boxes`, only the frames with boxes count, and it lacks things of a choice.
    """

    name: str
    count: int
    frames: int
    # The frames that it should have. Short recordings lower this to what they can give.
    goal: int
    # The answers that it has too few of to be taught, each with how many more it needs.
    lacks: dict[str, int]
    # The frames that the page can still ask about. None until the recordings are read.
    left: int | None
    # Why `teach` could not say how good the check is.
    no_figure: TooFew | OneStretch | None
    has_boxes: bool = False
    has_choices: bool = False
    # The answer which says that the thing is not there. Boxes need no frames with it.
    absent: str = ''

    @property
    def lacks_frames(self) -> int:
        """How many more frames with boxes it needs to be taught."""
        return max(FEWEST_OF_EACH - self.frames, 0) if self.has_boxes else 0

    @property
    def can_be_taught(self) -> bool:
        """Whether `teach` would take it."""
        return not (self.lacks or self.lacks_frames)

    @property
    def is_enough(self) -> bool:
        """Whether the person can stop."""
        return self.frames >= self.goal and self.can_be_taught


def standing_of(progress: CheckProgress, is_read: bool) -> Standing:
    """Count a check's labels as `teach` will."""
    if progress.has_boxes:
        return _standing_with_boxes(progress, is_read)
    teaching = progress.split.teaching
    left = len(progress.keys) - len(progress.asked)
    no_figure = None
    if too_few(progress.split.scoring, progress.answers):
        no_figure = too_few(teaching, progress.answers) or in_one_stretch(
            teaching, progress.answers
        )
    return Standing(
        name=progress.name,
        count=len({label.line for label in progress.labels}),
        frames=len(teaching),
        goal=min(GOAL, len(teaching) + left) if is_read else GOAL,
        lacks=lacking(progress.check, teaching.values()),
        left=left if is_read else None,
        no_figure=no_figure,
        has_choices=bool(progress.check.choices),
        absent=progress.absent,
    )


def _standing_with_boxes(progress: CheckProgress, is_read: bool) -> Standing:
    split = progress.split
    taught = [marks for frame, marks in split.marks.items() if frame in split.teaching]
    frames = sum(map(are_all, taught))
    scored = sum(are_all(split.marks.get(frame, ())) for frame in split.scoring)
    left = len(progress.keys) - len(progress.asked)
    lacks = lacking(progress.check, (mark.answer for marks in taught for mark in marks))
    lacks.pop(progress.absent, None)
    return Standing(
        name=progress.name,
        count=len({label.line for label in progress.labels}),
        frames=frames,
        goal=min(BOX_GOAL, frames + left) if is_read else BOX_GOAL,
        lacks=lacks if progress.check.choices else {},
        left=left if is_read else None,
        no_figure=TooFew(YES, frames) if max(frames, scored) < FEWEST_FOR_FIGURE else None,
        has_boxes=True,
    )


def advice(standing: Standing) -> str:
    """Say what the check still needs. It asks only for what the recordings can give."""
    name = standing.name
    if not standing.can_be_taught:
        return _before_teaching(standing)
    if standing.frames < standing.goal:
        return _goal(standing)
    if standing.goal < (BOX_GOAL if standing.has_boxes else GOAL):
        return f'That is all that these recordings give for {name}.{_about_figure(standing)}'
    return f'That is enough for {name}.{_about_figure(standing)}'


def teach_command(command: str, standings: Sequence[Standing]) -> str:
    """Return the command for the checks that can be taught, or nothing if none can."""
    ready = [standing.name for standing in standings if standing.can_be_taught]
    if not (command and ready):
        return ''
    if len(ready) == len(standings):
        return command
    return f'{command} -p ' + shlex.quote(f'check_names:=[{",".join(ready)}]')


def left_out(standings: Sequence[Standing]) -> str:
    """Say which checks that command leaves out, and why."""
    return ' '.join(
        f'It leaves out {standing.name}, which needs {_lacks(standing)}.'
        for standing in standings
        if not standing.can_be_taught
    )


def _before_teaching(standing: Standing) -> str:
    """Say what a check needs that cannot be taught yet, and where boxes would do instead."""
    # One frame can show all the things that a check with boxes lacks.
    fewest = max(standing.lacks_frames, 1) if standing.has_boxes else sum(standing.lacks.values())
    has_room = standing.left is None or standing.left >= fewest
    box_goal = min(BOX_GOAL, standing.goal)
    can_box = not standing.has_boxes and box_goal >= FEWEST_OF_EACH
    boxes = f'draw boxes on {box_goal} frames'
    if can_box and not standing.count:
        answer = 'choose an answer' if standing.has_choices else 'answer yes or no'
        other_way = f', or {answer} on {standing.goal}' if has_room else ''
        return f'To teach {standing.name}, {boxes}{other_way}.'

    needs = f'To be taught, {standing.name} needs {_lacks(standing)}.'
    instead = ''
    if can_box and standing.absent in standing.lacks:
        instead = f' Or {boxes}: boxes need no "{standing.absent}".'
    if not has_room and instead:
        return f'{needs} Add a recording that has some.{instead}'
    if not has_room:
        return f'{needs} These recordings have too few frames left for that, so add another.'
    if standing.frames >= standing.goal:
        return f'{needs} Go on, find some on the timeline, or add a recording.{instead}'
    return f'{_goal(standing)} Minimum to teach it: {_lacks(standing)}.{instead}'


def _goal(standing: Standing) -> str:
    more = _more_frames(standing.goal - standing.frames, standing.has_boxes)
    return f'Goal for {standing.name}: {more}.'


def _lacks(standing: Standing) -> str:
    parts = [f'{count} more "{answer}"' for answer, count in standing.lacks.items()]
    if standing.lacks_frames:
        parts.insert(0, _more_frames(standing.lacks_frames))
    return listed(parts)


def _more_frames(count: int, with_boxes: bool = True) -> str:
    frames = f'{count} more {"frame" if count == 1 else "frames"}'
    return f'{frames} with boxes' if with_boxes else frames


def _about_figure(standing: Standing) -> str:
    reason = standing.no_figure
    if reason is None:
        return ''
    if standing.has_boxes:
        needed = _more_frames(FEWEST_FOR_FIGURE - standing.frames)
    elif isinstance(reason, TooFew):
        needed = f'{FEWEST_FOR_FIGURE - reason.count} more "{reason.answer}"'
    else:
        needed = f'"{reason.answer}" at another time'
    where = ', from another recording' if standing.left == 0 else ''
    return f' To say how good it is, teach also needs {needed}{where}.'
