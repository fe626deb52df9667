"""Scores sets of settings against labels, and writes the results into a folder."""

import json
from collections import deque
from collections.abc import Callable, Iterable, Sequence
from contextlib import ExitStack, closing
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import IO, Any

from vlm_genai_ros.core.errors import InputError
from vlm_genai_ros.core.progress import Progress, silently
from vlm_genai_ros.offline.evaluation import files
from vlm_genai_ros.offline.evaluation.comparing import compare
from vlm_genai_ros.offline.evaluation.limits import Limit, read_limit
from vlm_genai_ros.offline.evaluation.report.render import render_report
from vlm_genai_ros.offline.evaluation.runs import Run
from vlm_genai_ros.offline.evaluation.scores import SCHEMA, Scores
from vlm_genai_ros.offline.evaluation.verdict import Offer, decide
from vlm_genai_ros.offline.labels.label_set import LabelSet
from vlm_genai_ros.offline.recordings.recording import inputs_of
from vlm_genai_ros.offline.replay.answer_cache import Cached
from vlm_genai_ros.offline.replay.scouting import open_scout
from vlm_genai_ros.offline.replay.wrappers import OfflineBackend
from vlm_genai_ros.settings.fields import Settings
from vlm_genai_ros.settings.params_file import write_params
from vlm_genai_ros.settings.paths import typed_path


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
    labels: Sequence[str],
    candidates: Sequence[tuple[str, Settings]],
    output: str | Path,
    *,
    topic: str | None = None,
    cache: str | Path | None = None,
    minimums: Sequence[str] = (),
    maximums: Sequence[str] = (),
    inputs: Iterable[Path] = (),
    progress: Progress = silently,
) -> Evaluation:
    """Check all input first, then run each named candidate, then report.

    A limit is `[CHECK:]FIGURE=VALUE`. `inputs` are further files that must not be replaced.
    """

    def new_run(name: str, settings: Settings) -> Run:
        return Run(name, LabelSet.open(labels, sources, settings, topic), settings)

    runs = [new_run(name, settings) for name, settings in candidates]
    models = [OfflineBackend(run.settings) for run in runs]
    checks = [check for run in runs for check in run.settings.check_names]
    limits = [read_limit(text, True, checks) for text in minimums]
    limits += [read_limit(text, False, checks) for text in maximums]
    is_input = inputs_of([each for run in runs for each in run.recordings], [*labels, *inputs])
    folder = files.results_folder(output, [run.name for run in runs], is_input)
    cache = typed_path(cache) if cache else folder.path / files.CACHE
    if is_input(cache):
        raise InputError(f'The cache would overwrite the input {cache}. Give another --cache.')
    inferences, notices, offers = {}, [], []
    with folder.replacing(last=(files.REPORT, files.SCORES)) as draft:
        for run, model in zip(runs, models, strict=True):
            with closing(Cached(model, cache, run.settings)) as backend:
                _carry_out(run, model, backend, draft, progress)
                offers.append(_offer(run, new_run, backend, limits, progress))
            inferences[run.name] = backend.misses
            notices += backend.warnings
        as_run, offered = (
            {r.name: r.checks for r in each} for each in (runs, [o.run for o in offers])
        )
        comparisons = compare(as_run, offered)
        verdict = decide(offers, comparisons)
        scores = Scores(SCHEMA, verdict, [run.scores for run in runs], comparisons)
        # Only the file that the verdict names has to meet the limits.
        misses = [offer.misses for offer in offers if not verdict.likeliest]
        problems = _once(
            *(run.faults() for run in runs), *(o.run.faults() for o in offers), *misses
        )
        warnings = _once(*(run.scores.warnings for run in runs), notices)
        (draft / files.SCORES).write_text(json.dumps(asdict(scores), indent=2) + '\n')
        page = render_report(offers, scores, problems, warnings)
        (draft / files.REPORT).write_text(page, encoding='utf-8', errors='replace')
    unsaid = [text for text in warnings if not any(text in run.logged for run in runs)]
    return Evaluation(asdict(scores), folder.path / files.REPORT, inferences, unsaid, problems)


def _carry_out(
    run: Run, model: OfflineBackend, backend: Cached, draft: Path, progress: Progress
) -> None:
    """Answer the run's recordings, and save its records and settings."""
    write_params(draft / f'{run.name}{files.PARAMS}', run.settings, prefix=f'{run.name}.')
    (draft / f'{run.name}{files.RECORDS}').touch()
    opened: dict[str, IO[str]] = {}
    with ExitStack() as stack:
        frames = sum(recording.expected_frames or 0 for recording in run.recordings)
        on_frame = stack.enter_context(progress(run.name, frames))
        scout = stack.enter_context(open_scout(run.settings))
        for ending, record in stack.enter_context(closing(run.play(backend, scout, on_frame))):
            if model.load_error:
                break
            if ending not in opened:
                path = draft / f'{run.name}{ending}'
                opened[ending] = stack.enter_context(path.open('w', encoding='utf-8'))
            opened[ending].write(record.to_json() + '\n')
    if model.load_error:
        raise InputError(model.load_error)
    if tuned := run.tuned_settings():
        write_params(draft / f'{run.name}{files.TUNED}', tuned, prefix=f'{run.name}.')


def _offer(
    run: Run,
    new_run: Callable[[str, Settings], Run],
    backend: Cached,
    limits: Sequence[Limit],
    progress: Progress,
) -> Offer:
    """Choose a run's file: the tuned one, unless only the one as given meets the limits.

    The tuned file is replayed too, from the caches, since a threshold changes states and events.
    """

    def offer_of(own: Run, ending: str) -> Offer:
        misses = [text for limit in limits for text in limit.misses(own.scores)]
        return Offer(own, run.name + ending, misses)

    offer, settings = offer_of(run, files.PARAMS), run.tuned_settings()
    if settings and not run.faults() and any(each.is_retuned for each in run.checks.values()):
        again = new_run(run.name, settings)
        frames = sum(recording.expected_frames or 0 for recording in again.recordings)
        with progress(f'{run.name}, tuned', frames) as on_frame, open_scout(settings) as scout:
            deque(again.play(backend, scout, on_frame), maxlen=0)
        if not (tuned := offer_of(again, files.TUNED)).misses or offer.misses:
            offer = tuned
    run.scores.params_file, run.scores.shipped = offer.file, offer.run.scores.checks
    return offer


def _once(*groups: Iterable[str]) -> list[str]:
    return list(dict.fromkeys(text for group in groups for text in group))
