"""Says what some of a run's checks find and miss, and how many of their alerts are wrong."""

from collections.abc import Mapping
from dataclasses import dataclass

from vlm_genai_ros.core.record import UNKNOWN, YES
from vlm_genai_ros.offline.evaluation.flaws import is_stuck
from vlm_genai_ros.offline.evaluation.scores import CheckScores
from vlm_genai_ros.offline.evaluation.wording.phrases import are, counted, listed, scope

# Scored checks, by their names.
Checks = Mapping[str, CheckScores]


@dataclass(frozen=True)
class _Confusion:
    check: str
    label: str
    answer: str
    frames: int
    # All the frames with this label.
    of: int


def finds(checks: Checks) -> str:
    """Return the words that follow a run's name. They count events, or failing those, frames."""
    with_events = {name: figures for name, figures in checks.items() if figures.events}
    text = _found_events(with_events, checks) if with_events else _found_frames(checks)
    if worst := _worst_confusion(checks):
        where = f'for {worst.check}, ' if len(checks) > 1 else ''
        text += (
            f'; {where}it says {worst.answer} on {worst.frames} of '
            f'{counted(worst.of, "frame")} labelled {worst.label}'
        )
    return text


def wrong(checks: Checks) -> str:
    """Return a sentence about the alerts, or about the answers where only frames have labels."""
    timed = {name: f for name, f in checks.items() if f.events or f.seconds_labelled_no}
    return _wrong_alerts(timed, checks) if timed else _wrong_answers(checks)


def _found_events(checks: Checks, among: Checks) -> str:
    events = sum(figures.events for figures in checks.values())
    found = sum(figures.found_events for figures in checks.values())
    merged = sum(figures.merged_events for figures in checks.values())
    text = f'finds {found} of {counted(events, "labelled event")}{scope(checks, among)}'
    text += f' and misses {events - found or "none"}'
    if merged:
        how_many = '' if merged == events - found else f', {merged} of them'
        text += f'{how_many} because an earlier alert was still open'
    return text


def _found_frames(checks: Checks) -> str:
    labelled = 0
    found = 0
    for figures in checks.values():
        for label in _sightings(figures):
            labelled += sum(figures.confusion[label].values())
            found += figures.confusion[label][label]
    if not labelled:
        return 'has nothing to find, since no scored frame is labelled yes'
    kinds = sorted({'with a choice' if f.has_choices else 'yes' for f in checks.values()})
    frames = f'{counted(labelled, "frame")} labelled {listed(kinds, "or")}'
    return f'finds {found} of {frames} and misses {labelled - found or "none"}'


def _wrong_alerts(checks: Checks, among: Checks) -> str:
    alerts = sum(figures.alerts for figures in checks.values())
    if not alerts:
        return f'It raises no alert{scope(checks, among)}.'
    wrong_alerts = sum(figures.wrong_alerts for figures in checks.values())
    repeated = sum(figures.repeated_alerts for figures in checks.values())
    unlabelled = sum(figures.unlabelled_alerts for figures in checks.values())
    kinds = [are(wrong_alerts, 'wrong')]
    if repeated:
        kinds.append(counted(repeated, 'is a repeat', 'are repeats'))
    if unlabelled:
        kinds.append(are(unlabelled, 'outside the labels'))
    text = f'It raises {counted(alerts, "alert")}{scope(checks, among)}'
    if stuck := next((name for name, figures in checks.items() if is_stuck(figures)), None):
        # An alert that never ends has right frames, so "none is wrong" alone would praise it.
        if wrong_alerts or repeated or unlabelled:
            text += f', of which {listed(kinds)}'
        which = f' for {stuck}' if len(among) > 1 else ''
        share = checks[stuck].alerting_while_no
        return f'{text}, and keeps one open{which} on {share:.0%} of the frames labelled no.'
    return f'{text}, of which {listed(kinds)}.'


def _wrong_answers(checks: Checks) -> str:
    said = 0
    right = 0
    for figures in checks.values():
        for answer in _sightings(figures):
            said += sum(row[answer] for row in figures.confusion.values())
            right += figures.confusion[answer][answer]
    if not said:
        return 'It would raise no alert on the labelled frames.'
    return (
        f'It reports something on {counted(said, "labelled frame")}, of which '
        f'{are(said - right, "wrong")}.'
    )


def _worst_confusion(checks: Checks) -> _Confusion | None:
    """Return the pair of choices that costs a label the largest share of its frames."""
    pairs = [
        _Confusion(check=name, label=label, answer=answer, frames=frames, of=sum(said.values()))
        for name, figures in checks.items()
        if figures.has_choices
        for label, said in figures.confusion.items()
        for answer, frames in said.items()
        if frames and answer not in (label, UNKNOWN)
    ]
    # The one that is added keeps a label with a single frame from outranking a common mistake.
    return max(pairs, key=lambda pair: pair.frames / (pair.of + 1), default=None)


def _sightings(figures: CheckScores) -> list[str]:
    """Return the answers that say that something is there."""
    return list(figures.confusion) if figures.has_choices else [YES]
