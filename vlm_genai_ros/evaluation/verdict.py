"""Answers "which one do I ship?" in a sentence, or says that the data cannot tell."""

from collections.abc import Collection, Iterable, Sequence

from vlm_genai_ros.evaluation.files import PARAMS, TUNED
from vlm_genai_ros.evaluation.metrics.scoring import Scored
from vlm_genai_ros.evaluation.runs import Run
from vlm_genai_ros.evaluation.scores import Comparison, Verdict

_MANY_UNKNOWN = 0.1
_Comparisons = Sequence[Comparison]


def decide(runs: Sequence[Run], comparisons: _Comparisons, missing: Collection[str]) -> Verdict:
    """Judge each run at its best thresholds, since a threshold alone can flip the winner.

    `missing` names the runs that miss a limit.
    """
    if any(run.scores.losses or run.scores.refused_frames for run in runs):
        return Verdict('Do not choose on these figures: a part of the recordings was not read.')
    if failing := [run.name for run in runs if run.faults()]:
        return Verdict(
            f'Do not choose on these figures: answers failed in {_listed(failing)}.',
            ['A rerun asks only for what is missing.'],
        )
    if not any(len(scored.sample) for run in runs for scored in run.checks.values()):
        return Verdict('The data cannot tell what to ship: no labelled frame was scored.')
    # The checks on which one run is shown to be better than another.
    wins: dict[tuple[str, str], list[str]] = {(a.name, b.name): [] for a in runs for b in runs}
    for each in comparisons:
        if winner := each.at_best_thresholds.winner:
            wins[winner, next(n for n in each.runs if n != winner)].append(each.check)
    left = [
        run
        for run in runs
        if not any(wins[o.name, run.name] and not wins[run.name, o.name] for o in runs)
    ] or list(runs)
    details = [_flip(each) for each in comparisons if _is_flipped(each)]
    if len(left) == 1:
        leads = [
            f'{other.name} on {_listed(wins[left[0].name, other.name])}'
            for other in runs
            if wins[left[0].name, other.name]
        ]
        return _for_one(left[0], leads, details, left[0].name in missing)
    names = [run.name for run in left]
    if beaten := [run.name for run in runs if run not in left]:
        details.insert(0, f'Shown to be worse, and so out: {_listed(beaten)}.')
    splits = [
        f'{a} beats {b} on {_listed(wins[a, b])}' for a in names for b in names if wins[a, b]
    ]
    if splits:
        return Verdict(f'No run is best on every check: {"; ".join(splits)}.', details)
    among = [each for each in comparisons if set(each.runs) <= set(names)]
    return Verdict(
        f'The data cannot tell {_listed(names)} apart.',
        [*_closest(among), *details, *_speed(left), *_tuning(left)],
    )


def signed(difference: float) -> str:
    """Write a difference with its sign. Zero has none."""
    return f'{difference:+.2f}' if round(difference, 2) else '0.00'


def _for_one(run: Run, leads: Sequence[str], details: Sequence[str], misses: bool) -> Verdict:
    checks = {name: scored for name, scored in run.checks.items() if len(scored.sample)}
    baselines = {name: scored.figures.baseline for name, scored in checks.items()}
    lead = f'beats {"; and ".join(leads)}' if leads else ''
    details = [*(_standing(name, scored) for name, scored in run.checks.items()), *details]

    def constant(beaten: bool | None) -> str:
        """Name the constant answers that were beaten, or won, or neither, with their checks."""
        found: dict[str, list[str]] = {}
        for name, baseline in baselines.items():
            if baseline and baseline.beaten is beaten:
                found.setdefault(baseline.answer, []).append(name)
        return ', or '.join(f'always answering {a} on {_listed(c)}' for a, c in found.items())

    if (worse := constant(False)) or misses:
        flaw = f'is no better than {worse}' if worse else 'misses a limit as it was run'
        text = f'Do not ship {run.name} yet: it {f"{lead}, but " * bool(lead)}{flaw}.'
        return Verdict(text, details)
    if unproven := constant(None):
        if not lead:
            text = f'The data cannot tell whether {run.name} is better than {unproven}.'
            return Verdict(text, [*details, 'Label more events, on more recordings.'])
        details.append(f'The data does not show that it is better than {unproven}.')
    is_tuned = any(scored.is_retuned for scored in checks.values())
    file = run.name + (TUNED if is_tuned else PARAMS)
    reason = lead or 'is better than any constant answer'
    text = f'Ship {run.name}{", with its best thresholds" * is_tuned} ({file}): it {reason}.'
    return Verdict(text, details, run.name, file)


def _standing(name: str, scored: Scored) -> str:
    figures = scored.figures
    if not figures.chunks:
        return f'{name}: no labelled frame was scored, so nothing is known about it.'
    own = (scored.is_retuned and figures.held_out) or figures
    key, title = ('f1', 'F1') if own.recall is not None else ('accuracy', 'accuracy')
    low, high = own.intervals[key] or (0, 1)
    text = f'{name}: {title} {getattr(own, key):.2f} ({low:.2f} to {high:.2f})'
    if scored.is_retuned:
        text += f' at threshold {figures.best_threshold:g}, up from {figures.f1:.2f}'
    if (figures.unknown_rate or 0) > _MANY_UNKNOWN:
        text += f', and {figures.unknown_rate:.0%} of its answers are unknown'
    if figures.live.missed_events:
        missed = len(figures.live.missed_events)
        text += f'. Live and as run, it would miss {missed} of {figures.events} events'
    return f'{text}.'


def _closest(comparisons: _Comparisons) -> list[str]:
    """Describe the lead that comes nearest to counting."""
    known = [each for each in comparisons if each.at_best_thresholds.p_value is not None]
    if not known:
        return ['They have no scored check in common.']
    each = min(known, key=lambda each: each.at_best_thresholds.p_value or 0)
    found = each.at_best_thresholds
    if not found.difference or not found.interval:
        return ['They score the same. Label frames that are harder, or choose by cost.']
    sign = 1 if found.difference > 0 else -1
    low, high = sorted(sign * end for end in found.interval)
    among = f', the smallest of {len(comparisons)}' * (len(comparisons) > 1)
    return [
        f'{each.runs[sign < 0]} leads on {each.check} by {abs(found.difference):.2f} in '
        f'{"F1" if each.figure == "f1" else "accuracy"} ({signed(low)} to {signed(high)}), '
        f'which on {each.stretches} stretches may be chance '
        f'(p = {found.p_value:.2g}{among}). Label more events, on more recordings.'
    ]


def _is_flipped(each: Comparison) -> bool:
    return each.winner not in (None, each.at_best_thresholds.winner)


def _flip(each: Comparison) -> str:
    return (
        f'As they were run, {each.winner} wins on {each.check}, but not once '
        f'{_listed(each.runs)} each have their best threshold.'
    )


def _tuning(runs: Sequence[Run]) -> list[str]:
    helped = {run.name: [n for n, s in run.checks.items() if s.is_retuned] for run in runs}
    return [
        f'If you take {name}, take {name}{TUNED}: another threshold helps on {_listed(checks)}.'
        for name, checks in helped.items()
        if checks
    ]


def _speed(runs: Sequence[Run]) -> list[str]:
    if not all(run.scores.chunks and not run.scores.scout_frames for run in runs):
        return []
    first, second = sorted(runs, key=lambda run: run.scores.seconds_per_chunk or 0)[:2]
    quick, slow = (run.scores.seconds_per_chunk or 0 for run in (first, second))
    text = f'{first.name} is quicker: {quick:.2f} s a chunk, against {slow:.2f} s.'
    return [text] if slow > max(1.5 * quick, quick + 0.05) else []


def _listed(names: Iterable[str]) -> str:
    *others, last = names
    return f'{", ".join(others)} and {last}' if others else last
