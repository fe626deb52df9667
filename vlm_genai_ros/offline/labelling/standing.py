"""How far a check's labels have come, and what to tell the person about that."""

import shlex
from collections.abc import Sequence
from dataclasses import dataclass

from vlm_genai_ros.offline.labelling.progress import CheckProgress
from vlm_genai_ros.offline.teaching.lesson import lacking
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


@dataclass(frozen=True)
class Standing:
    """A check has `count` rows in the file, and they give `frames` frames to teach from."""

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

    @property
    def is_enough(self) -> bool:
        """Whether the person can stop."""
        return self.frames >= self.goal and not self.lacks


def standing_of(progress: CheckProgress, is_read: bool) -> Standing:
    """Count a check's labels as `teach` will."""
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
    )


def advice(standing: Standing) -> str:
    """Say what the check still needs. It asks only for what the recordings can give."""
    name = standing.name
    if standing.lacks:
        needs = f'To be taught, {name} needs {_lacks(standing)}.'
        if standing.left is not None and standing.left < sum(standing.lacks.values()):
            return f'{needs} These recordings have too few frames left for that, so add another.'
        if standing.frames >= standing.goal:
            return f'{needs} Go on, find some on the timeline, or add a recording.'
        return f'{standing.goal - standing.frames} more for {name}. {needs}'
    if standing.frames < standing.goal:
        return f'{standing.goal - standing.frames} more for {name}.'
    if standing.goal < GOAL:
        return f'That is all that these recordings give for {name}.{_about_figure(standing)}'
    return f'That is enough for {name}.{_about_figure(standing)}'


def teach_command(command: str, standings: Sequence[Standing]) -> str:
    """Return the command for the checks that can be taught, or nothing if none can."""
    ready = [standing.name for standing in standings if not standing.lacks]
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
        if standing.lacks
    )


def _lacks(standing: Standing) -> str:
    return listed(f'{count} more "{answer}"' for answer, count in standing.lacks.items())


def _about_figure(standing: Standing) -> str:
    reason = standing.no_figure
    if reason is None:
        return ''
    if isinstance(reason, TooFew):
        needed = f'{FEWEST_FOR_FIGURE - reason.count} more "{reason.answer}"'
    else:
        needed = f'"{reason.answer}" at another time'
    where = ', from another recording' if standing.left == 0 else ''
    return f' To say how good it is, teach also needs {needed}{where}.'
