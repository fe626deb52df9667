"""Scores one check's answers against its labels."""

from collections import Counter
from collections.abc import Sequence

from vlm_genai_ros.core.record import NO, UNKNOWN, YES
from vlm_genai_ros.offline.evaluation.metrics.events import (
    false_alarms,
    found_events,
    repeated_alerts,
    wrong_alerts,
)
from vlm_genai_ros.offline.evaluation.metrics.sample import Sample
from vlm_genai_ros.offline.evaluation.metrics.stretches import FEWEST_TO_TELL
from vlm_genai_ros.offline.evaluation.metrics.tracks import Track
from vlm_genai_ros.offline.evaluation.metrics.tuning import Tuning, tune
from vlm_genai_ros.offline.evaluation.scores import Baseline, CheckScores
from vlm_genai_ros.pipeline.answering.scout import SCOUT
from vlm_genai_ros.pipeline.answering.states import MODEL

NOBODY = 'nobody'


class Scored:
    """A check's tracks in one run. With the run's `threshold`, a better one is looked for."""

    def __init__(self, tracks: Sequence[Track], threshold: float | None = None) -> None:
        self.tracks = tracks
        self.sample = Sample(tracks)
        self.tuning: Tuning | None = None
        if threshold is not None and not self.sample.choices:
            self.tuning = tune(self.sample, threshold)
        self.is_retuned = bool(self.tuning and self.tuning.helps)
        self.figures = self._figures()

    def _figures(self) -> CheckScores:
        tracks, sample = self.tracks, self.sample
        answers, alarms = sample.scores(), false_alarms(tracks, sample)
        auc, auc_interval = sample.auc()
        events, events_interval = found_events(tracks, sample.stretches, live=False)
        live, live_interval = found_events(tracks, sample.stretches, live=True)
        answers.intervals.update({
            'auc': auc_interval,
            'event_recall': events_interval,
            'live.event_recall': live_interval,
            'false_alarms_per_hour': alarms.interval,
        })  # fmt: skip
        truths = Counter(o.truth for o in sample.observations)
        yes_or_no = 0 if sample.choices else len(sample)
        replayed = [(track, o) for track in tracks for o in track.replayed]
        deciders = Counter(NOBODY if o.answer == UNKNOWN else o.by for _, o in replayed)
        audits = [agreed for track in tracks for agreed in track.audits]
        return CheckScores(
            **vars(answers),
            **vars(events),
            chunks=len(sample),
            stretches=sample.stretches.count,
            auc=auc,
            unknown_rate=_share(
                sum(o.answer == UNKNOWN for o in sample.observations), len(sample)
            ),
            always_yes_accuracy=_share(truths[YES], yes_or_no),
            always_no_accuracy=_share(truths[NO], yes_or_no),
            baseline=self._baseline(),
            confusion=sample.confusion(),
            best_threshold=self.tuning.threshold if self.tuning else None,
            held_out=sample.scores(self.tuning.held_out) if self.tuning else None,
            alerts=len({o.event for _, o in replayed if o.event}),
            repeated_alerts=sum(map(repeated_alerts, tracks)),
            wrong_alerts=sum(map(wrong_alerts, tracks)),
            false_alarms=alarms.count,
            seconds_labelled_no=alarms.seconds,
            false_alarms_per_hour=alarms.per_hour,
            live=live,
            decided_by={who: deciders[who] for who in (SCOUT, MODEL, NOBODY)},
            audits=len(audits),
            audit_agreement=_share(sum(audits), len(audits)),
            extra_chunks=sum(len(track.extra) for track in tracks),
            teaching_chunks=sum(
                any(time in track.labels.kept_out for time in o.times) for track, o in replayed
            ),
        )

    def _baseline(self) -> Baseline | None:
        """Compare the run with a constant answer.

        Where events are rare, always saying no is very accurate and of no use. So this goes by
        balanced accuracy, in which each answer counts alike, and any constant one scores chance.
        """
        sample, commonest = self.sample, self.sample.commonest()
        shares = sample.shares()
        share = shares['balanced_accuracy']
        if share.value is None or (interval := share.interval()) is None:
            return None
        chance, beaten = 1 / len(set(sample.truth)), None
        constant = float((sample.truth == commonest).mean())
        is_accurate = (shares['accuracy'].interval() or [0])[0] > constant
        is_clear = interval[0] > chance or (
            is_accurate and sample.stretches.count >= FEWEST_TO_TELL
        )
        if chance < 1 and (is_clear or share.value <= chance):
            beaten = share.value > chance
        return Baseline(sample.words[commonest], constant, beaten)


def _share(part: float, whole: float) -> float | None:
    return part / whole if whole else None
