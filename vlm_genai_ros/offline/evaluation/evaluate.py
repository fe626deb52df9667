"""Scores sets of settings against labels, and writes the results into a folder."""

import json
from collections.abc import Iterable, Sequence
from contextlib import ExitStack, closing
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import IO, Any

from vlm_genai_ros.core.errors import InputError
from vlm_genai_ros.core.progress import Progress, silently
from vlm_genai_ros.offline.evaluation import files
from vlm_genai_ros.offline.evaluation.comparing import compare
from vlm_genai_ros.offline.evaluation.limits import read_limit
from vlm_genai_ros.offline.evaluation.migration import make_room
from vlm_genai_ros.offline.evaluation.report.render import render_report
from vlm_genai_ros.offline.evaluation.runs import Run
from vlm_genai_ros.offline.evaluation.scores import SCHEMA, Scores
from vlm_genai_ros.offline.evaluation.verdict import decide
from vlm_genai_ros.offline.evaluation.wording.summary import failed_limits, summarise
from vlm_genai_ros.offline.labels.label_set import LabelSet
from vlm_genai_ros.offline.outputs.folder import OutputFolder
from vlm_genai_ros.offline.recordings.recording import inputs_of
from vlm_genai_ros.offline.replay.answer_cache import Cached
from vlm_genai_ros.offline.replay.scouting import open_scout
from vlm_genai_ros.offline.replay.wrappers import OfflineBackend
from vlm_genai_ros.settings.fields import Settings
from vlm_genai_ros.settings.params_file import write_params
from vlm_genai_ros.settings.paths import typed_path


@dataclass(frozen=True)
class Candidate:
    """Settings to score, with the parameter file that they came from, if there is one."""

    name: str
    settings: Settings
    file: Path | None = None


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
    candidates: Sequence[Candidate],
    output: str | Path,
    *,
    topic: str | None = None,
    cache: str | Path | None = None,
    minimums: Sequence[str] = (),
    maximums: Sequence[str] = (),
    inputs: Iterable[Path] = (),
    progress: Progress = silently,
) -> Evaluation:
    """Check all input first, then run each candidate, then report.

    A limit is `[CHECK:]FIGURE=VALUE`. `inputs` are further files that must not be replaced.
    """
    runs = [
        Run(
            name=each.name,
            labels=LabelSet.open(labels, sources, each.settings, topic),
            settings=each.settings,
            given_file=str(each.file) if each.file else None,
        )
        for each in candidates
    ]
    models = [OfflineBackend(run.settings) for run in runs]
    checks = [check for run in runs for check in run.settings.check_names]
    limits = [read_limit(text, is_minimum=True, checks=checks) for text in minimums]
    limits += [read_limit(text, is_minimum=False, checks=checks) for text in maximums]
    is_input = inputs_of([each for run in runs for each in run.recordings], [*labels, *inputs])
    folder = OutputFolder(output, 'evaluate', is_input)
    cache = typed_path(cache) if cache else folder.path / files.CACHE
    if is_input(cache):
        raise InputError(f'The cache would overwrite the input {cache}. Give another --cache.')
    make_room(folder, files.result_names([run.name for run in runs]), is_input)

    new_inferences = {}
    notices = []
    with folder.replacing(last=(files.REPORT, files.SCORES)) as draft:
        for run, model in zip(runs, models, strict=True):
            with closing(Cached(model, cache, run.settings)) as backend:
                _carry_out(run, model=model, backend=backend, draft=draft, progress=progress)
            new_inferences[run.name] = backend.misses
            notices += backend.warnings

        results = {run.name: run.checks for run in runs}
        run_scores = [run.scores for run in runs]
        verdict = decide(results, limits)
        comparisons = compare(results)
        scores = Scores(
            schema=SCHEMA,
            verdict=summarise(verdict, run_scores, results, comparisons),
            runs=run_scores,
            comparisons=comparisons,
        )
        problems = _once(*(run.tally.faults() for run in runs), failed_limits(verdict))
        warnings = _once(*(run.scores.warnings for run in runs), notices)
        (draft / files.SCORES).write_text(json.dumps(asdict(scores), indent=2) + '\n')
        page = render_report(runs, scores, verdict, problems=problems, warnings=warnings)
        (draft / files.REPORT).write_text(page, encoding='utf-8', errors='replace')
        folder.has_failed = any(run.tally.has_failed for run in runs)
    return Evaluation(
        scores=asdict(scores),
        report=folder.destination / files.REPORT,
        new_inferences=new_inferences,
        warnings=[text for text in warnings if not any(text in run.logged for run in runs)],
        problems=problems + folder.kept_earlier,
    )


def _carry_out(
    run: Run, *, model: OfflineBackend, backend: Cached, draft: Path, progress: Progress
) -> None:
    """Answer the run's recordings, and save its records and settings."""
    write_params(draft / run.scores.params_file, run.settings, prefix=f'{run.name}.')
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


def _once(*groups: Iterable[str]) -> list[str]:
    return list(dict.fromkeys(text for group in groups for text in group))
