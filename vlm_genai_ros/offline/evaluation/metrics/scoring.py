"""Scores one check's answers against its labels."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from vlm_genai_ros.core.record import NO, UNKNOWN, YES
from vlm_genai_ros.offline.evaluation.metrics.alerts import event_recall, event_scores, match
from vlm_genai_ros.offline.evaluation.metrics.baseline import baseline
from vlm_genai_ros.offline.evaluation.metrics.false_alarms import FalseAlarms, false_alarms
from vlm_genai_ros.offline.evaluation.metrics.sample import Sample
from vlm_genai_ros.offline.evaluation.metrics.things import ThingSample
from vlm_genai_ros.offline.evaluation.metrics.tracks import Observation, Track
from vlm_genai_ros.offline.evaluation.metrics.tuning import better_threshold
from vlm_genai_ros.offline.evaluation.scores import CheckScores
from vlm_genai_ros.pipeline.answering.scout import DETECTOR, SCOUT
from vlm_genai_ros.pipeline.answering.states import MODEL

NOBODY = 'nobody'


@dataclass(frozen=True)
class Threshold:
    """The parameter that turns a check's probabilities into yes and no, and its value."""

    parameter: str
    value: float


class Scored:
    """A check's tracks in one run. With the run's `threshold`, a better one is looked for."""

    def __init__(self, tracks: Sequence[Track], threshold: Threshold | None = None) -> None:
        self.tracks = tracks
        self.sample = Sample(tracks)
        things = ThingSample(tracks, self.sample.stretches)
        self.things = things if things.has_labelled_things else None
        # A threshold does nothing to choices, nor to answers that come without a probability.
        if self.sample.choices or np.isnan(self.sample.probability).all():
            threshold = None
        self._threshold = threshold
        self.advice = None
        # The best threshold for whole frames finds one thing in each, and may lose all others.
        if threshold and not self.things:
            self.advice = better_threshold(self.sample, threshold.value)
        self.figures = self._figures()

    def _figures(self) -> CheckScores:
        tracks = self.tracks
        sample = self.sample
        scored = sample.observations
        matchings = [match(track, track.replayed) for track in tracks]
        live_matchings = [match(track, track.live) for track in tracks]
        alarms = FalseAlarms() if sample.choices else false_alarms(tracks, sample.stretches)
        auc = sample.auc()
        answers = sample.scores()
        answers.intervals.update(
            {
                'auc': auc.interval if auc else None,
                'event_recall': event_recall(matchings, sample.stretches).interval(),
                'live.event_recall': event_recall(live_matchings, sample.stretches).interval(),
                'false_alarms_per_hour': alarms.interval,
            }
        )
        if self.things:
            answers.intervals.update(self.things.intervals())
        replayed = [o for track in tracks for o in track.replayed]
        deciders = Counter(_decider(o) for o in replayed)
        audits = [agreed for track in tracks for agreed in track.audits]
        yes_or_no = [] if sample.choices else scored
        labelled_no = [] if sample.choices else [o for o in replayed if o.truth == NO]
        return CheckScores(
            **vars(answers),
            **vars(event_scores(matchings)),
            chunks=len(sample),
            stretches=sample.stretches.count,
            auc=auc.value if auc else None,
            unknown_rate=_share([o.answer == UNKNOWN for o in scored]),
            always_yes_accuracy=_share([o.truth == YES for o in yes_or_no]),
            always_no_accuracy=_share([o.truth == NO for o in yes_or_no]),
            baseline=baseline(sample),
            confusion=sample.confusion(),
            threshold=self._threshold.value if self._threshold else None,
            threshold_parameter=self._threshold.parameter if self._threshold else None,
            best_threshold=self.advice.threshold if self.advice else None,
            held_out=self.advice.held_out if self.advice else None,
            alerts=sum(len(each.alerts) for each in matchings),
            repeated_alerts=sum(len(each.repeated) for each in matchings),
            wrong_alerts=sum(len(each.wrong) for each in matchings),
            unlabelled_alerts=sum(len(each.unlabelled) for each in matchings),
            alerting_while_no=_share([o.event is not None for o in labelled_no]),
            false_alarms=alarms.count,
            seconds_labelled_no=alarms.seconds,
            false_alarms_per_hour=alarms.per_hour,
            live=event_scores(live_matchings),
            decided_by={who: deciders[who] for who in (SCOUT, MODEL, DETECTOR, NOBODY)},
            audits=len(audits),
            audit_agreement=_share(audits),
            extra_chunks=sum(not o.is_undetected for track in tracks for o in track.extra),
            teaching_chunks=sum(_teaching_chunks(track) for track in tracks),
            undetected=dict(Counter(o.truth for o in scored if o.truth and o.is_undetected)),
            things=self.things.scores() if self.things else None,
        )


def _decider(observation: Observation) -> str:
    if observation.answer == UNKNOWN and observation.by != DETECTOR:
        return NOBODY
    return observation.by


def _teaching_chunks(track: Track) -> int:
    return sum(any(time in track.labels.kept_out for time in o.times) for o in track.replayed)


def _share(marks: Sequence[bool]) -> float | None:
    return sum(marks) / len(marks) if marks else None
