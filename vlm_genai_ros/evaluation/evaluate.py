"""Scores sets of settings against labels, and writes the results into a folder."""

import json
from collections.abc import Callable, Collection, Iterable, Sequence
from contextlib import closing
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

from vlm_genai_ros.backends import make_backend
from vlm_genai_ros.core.errors import InputError
from vlm_genai_ros.core.progress import Progress, silently
from vlm_genai_ros.core.record import Record
from vlm_genai_ros.evaluation.cache import Cached
from vlm_genai_ros.evaluation.comparing import compare
from vlm_genai_ros.evaluation.feed import Feed, feeds_of
from vlm_genai_ros.evaluation.folder import (
    EXTRA,
    PARAMS,
    RECORDS,
    REPORT,
    SCORES,
    TUNED,
    replacing,
)
from vlm_genai_ros.evaluation.labels import read_labels
from vlm_genai_ros.evaluation.matching import implied_topic
from vlm_genai_ros.evaluation.replay import replay
from vlm_genai_ros.evaluation.report import render_report
from vlm_genai_ros.evaluation.runs import Run
from vlm_genai_ros.evaluation.thresholds import read_threshold
from vlm_genai_ros.evaluation.verdict import decide
from vlm_genai_ros.evaluation.wrappers import Patient
from vlm_genai_ros.settings.fields import Settings
from vlm_genai_ros.settings.params_file import write_params

SCORES_SCHEMA = 1


@dataclass(frozen=True)
class Evaluation:
    """`scores` is the content of `scores.json`. It passed if there are no `problems`.

    `warnings` are those of the report that have not been logged.
    """

    scores: dict[str, Any]
    report: Path
    new_inferences: dict[str, int]
    warnings: list[str]
    problems: list[str]


def evaluate(
    sources: Sequence[str],
    labels: str | Path,
    candidates: Sequence[tuple[str, Settings]],
    output: Path,
    *,
    topic: str | None = None,
    cache: Path | None = None,
    minimums: Sequence[str] = (),
    maximums: Sequence[str] = (),
    inputs: Collection[Path] = (),
    progress: Progress = silently,
) -> Evaluation:
    """Check all input first, then run each named candidate, then report.

    A limit is `[CHECK:]FIGURE=VALUE`. `inputs` are not cleared away with an earlier run's files.
    """
    runs = _runs(sources, labels, candidates, topic)
    checks = [check for run in runs for check in run.settings.check_names]
    limits = [read_threshold(text, True, checks) for text in minimums]
    limits += [read_threshold(text, False, checks) for text in maximums]
    inferences = {}
    with replacing(output, inputs) as draft:
        for run in runs:
            frames = sum(feed.expected_frames or 0 for feed in run.feeds)
            with progress(run.name, frames) as on_frame:
                inferences[run.name] = carry_out(
                    run, draft, cache or output / 'cache.sqlite', on_frame
                )
        comparisons = compare({run.name: run.checks for run in runs})
        misses = {
            run.name: [text for limit in limits for text in limit.misses(run.scores())]
            for run in runs
        }
        scores: dict[str, Any] = {
            'schema': SCORES_SCHEMA,
            'verdict': asdict(
                decide(runs, comparisons, [name for name in misses if misses[name]])
            ),
            'runs': [run.scores() for run in runs],
            'comparisons': comparisons,
        }
        problems = _once(*(run.faults() for run in runs), *misses.values())
        warnings = _once(*(run.warnings for run in runs))
        (draft / SCORES).write_text(json.dumps(scores, indent=2) + '\n')
        page = render_report(runs, scores, problems, warnings)
        (draft / REPORT).write_text(page, encoding='utf-8', errors='replace')
    unsaid = [text for text in warnings if not any(text in run.logged for run in runs)]
    return Evaluation(scores, output / REPORT, inferences, unsaid, problems)


def carry_out(run: Run, folder: Path, cache: Path, on_frame: Callable[[], object]) -> int:
    """Answer the run's sources, save its records and settings, and count the new inferences."""
    model = Patient(make_backend(run.settings))
    run.model = model.model
    write_params(folder / f'{run.name}{PARAMS}', run.settings)
    extra = []
    with (
        closing(Cached(model, cache)) as backend,
        (folder / f'{run.name}{RECORDS}').open('w', encoding='utf-8') as records,
    ):
        for feed in run.feeds:
            with closing(replay(feed, backend, on_frame)) as answers:
                for answered in answers:
                    if model.load_error:
                        raise InputError(model.load_error)
                    run.add(feed, answered)
                    records.write(_line(answered.record, feed))
            extra += [_line(record, feed) for record in run.end_of(feed, backend)]
    if model.load_error:
        raise InputError(model.load_error)
    run.warnings += filter(None, [backend.trouble])
    run.finish()
    if extra:
        (folder / f'{run.name}{EXTRA}').write_text(''.join(extra), encoding='utf-8')
    if tuned := run.tuned_settings():
        write_params(folder / f'{run.name}{TUNED}', tuned)
    return backend.misses


def _runs(
    sources: Sequence[str],
    labels_file: str | Path,
    candidates: Sequence[tuple[str, Settings]],
    topic: str | None,
) -> list[Run]:
    # The labels may also be about a check that only another run has.
    known = {n: c.choices for _, each in candidates for n, c in each.checks.items() if c.choices}
    runs: list[Run] = []
    for stem, settings in candidates:
        own = {name: settings.checks[name].choices for name in settings.check_names}
        labels = read_labels(labels_file, known | own)
        make_backend(settings)
        name = stem
        while name in (run.name for run in runs):
            name = f'{stem}-{len(runs) + 1}' if name == stem else f'{name}b'
        implied = implied_topic(labels, settings)
        feeds = feeds_of(sources, settings, topic or implied)
        if any(feed.is_endless for feed in feeds):
            raise InputError('A live camera cannot be scored. Record a bag first.')
        runs.append(Run(name, settings, feeds, labels))
    return runs


def _line(record: Record, feed: Feed) -> str:
    return replace(record, source=feed.name).to_json() + '\n'


def _once(*groups: Iterable[str]) -> list[str]:
    return list(dict.fromkeys(text for group in groups for text in group))
