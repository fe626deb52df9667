"""What the page shows, as JSON. Tabs share one session, and each keeps its own place."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from vlm_genai_ros.core.boxes import MOST_BOXES
from vlm_genai_ros.offline.labelling.offers import offers
from vlm_genai_ros.offline.labelling.previews import FrameKey, Previews
from vlm_genai_ros.offline.labelling.progress import CheckProgress
from vlm_genai_ros.offline.labelling.scouting import Scouting
from vlm_genai_ros.offline.labelling.standing import Standing, advice, left_out, teach_command
from vlm_genai_ros.offline.labelling.things import proposals
from vlm_genai_ros.offline.labelling.workbook import Workbook
from vlm_genai_ros.offline.outputs.pages import colours_of


@dataclass(frozen=True)
class Session:
    """Any thread may call it. `command` is the one that teaches from these labels."""

    previews: Previews
    workbook: Workbook
    command: str
    scouting: Scouting | None
    # Why there is no scout, if there is none.
    no_scout: str

    def guess(self, check: str, frame: FrameKey) -> dict[str, Any]:
        """Return the scout's `box` and `boxes`, and a taught file's `answer` and `probability`.

        While the scout `isLearning` from the latest labels, it proposes no `boxes`.
        """
        progress = self.workbook.progress(check)
        # Asked after the guess, this could vouch for one that an older head made.
        is_learning = bool(self.scouting and self.scouting.is_learning(progress))
        guess = self.scouting.guess(check, frame) if self.scouting else None
        said = {name: getattr(guess, name, None) for name in ('box', 'answer', 'probability')}
        boxes = proposals(guess.boxes, progress.check) if guess and not is_learning else []
        return said | {'boxes': boxes, 'isLearning': is_learning}

    def state(self, check: str, held: Sequence[FrameKey], known: Sequence[int]) -> dict[str, Any]:
        """Return what a tab shows. It has the `held` frames, and `known` frames of each stream."""
        read = self.previews.progress
        standings = self.workbook.standings()
        if check not in self.workbook.checks:
            check = next((each for each in standings if not each.is_enough), standings[0]).name
        progress = self.workbook.progress(check)
        rankings = []
        looks = self.scouting.looks() if self.scouting else {}
        choosing = f'Frames are evenly spaced. The scout can choose better ones. {self.no_scout}'
        if self.scouting:
            self.scouting.follow(progress)
            rankings = self.scouting.rankings(progress)
            choosing = self.scouting.describe(progress)
        return {
            'check': check,
            'checks': [self._check(standing) for standing in standings],
            'offers': offers(progress, rankings, looks, held, read),
            'marks': _marks(progress),
            # These come last, so that they have each frame that an offer or a mark names.
            'streams': [
                self._stream(number, known[number] if known else 0)
                for number in range(len(self.previews.all))
            ],
            'mostBoxes': MOST_BOXES,
            'hasScout': self.scouting is not None,
            'read': read,
            'choosing': choosing,
            'problems': self.previews.problems,
            'file': self.workbook.file.path.name,
            'command': teach_command(self.command, standings),
            'leftOut': left_out(standings),
        }

    def _check(self, standing: Standing) -> dict[str, Any]:
        progress = self.workbook.progress(standing.name)
        return {
            **summary(standing),
            'question': progress.check.question or f'Is there any {standing.name}?',
            'region': progress.check.region,
            'answers': progress.answers,
            'hasBoxes': progress.has_boxes,
            'absent': progress.absent,
            'colours': list(colours_of(progress.answers).values()),
            'streams': list(progress.streams),
        }

    def _stream(self, number: int, known: int) -> dict[str, Any]:
        stream = self.previews.all[number]
        frames = [preview.frame for preview in stream.previews[known:]]
        return {
            'name': stream.recording.title(stream.camera),
            'times': [round(frame.time, 6) for frame in frames],
            'files': [frame.file for frame in frames if frame.file],
        }


def summary(standing: Standing) -> dict[str, Any]:
    """Return a standing as the page and `Page.standings` give it."""
    return {
        'name': standing.name,
        'count': standing.count,
        'frames': standing.frames,
        'goal': standing.goal,
        'lacks': standing.lacks,
        'enough': standing.is_enough,
        'advice': advice(standing),
    }


def _marks(progress: CheckProgress) -> list[dict[str, Any]]:
    return [
        {
            'stream': number,
            'first': frames[0],
            'last': frames[-1],
            'answer': label.answer,
            'point': label.point,
            'box': label.box,
            'isThing': label in own.things_on(frames[0]),
        }
        for number, own in progress.streams.items()
        for label, frames in own.frames_of.items()
        if frames
    ]
