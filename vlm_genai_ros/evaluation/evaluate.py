"""Carries out runs, and writes the results into a folder."""

import json
from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import replace
from pathlib import Path

from vlm_genai_ros.backends import make_backend
from vlm_genai_ros.core.errors import InputError
from vlm_genai_ros.evaluation.cache import Cached
from vlm_genai_ros.evaluation.replay import replay
from vlm_genai_ros.evaluation.report import render_report
from vlm_genai_ros.evaluation.runs import Run
from vlm_genai_ros.evaluation.wrappers import Patient
from vlm_genai_ros.settings.params_file import write_params

SCORES_SCHEMA = 1


def carry_out(run: Run, folder: Path, cache: Path, on_frame: Callable[[], object]) -> int:
    """Answer the run's sources, save its records and settings, and count the new inferences."""
    model = Patient(make_backend(run.settings))
    run.model = model.model
    write_params(folder / f'{run.name}.params.yaml', run.settings)
    with (
        closing(Cached(model, cache)) as backend,
        (folder / f'{run.name}.jsonl').open('w', encoding='utf-8') as records,
    ):
        for feed in run.feeds:
            with closing(replay(feed, backend, on_frame)) as answers:
                for answered in answers:
                    if model.load_error:
                        raise InputError(model.load_error)
                    run.add(feed, answered)
                    records.write(replace(answered.record, source=feed.name).to_json() + '\n')
    run.finish(model)
    return backend.misses


def write_results(runs: Sequence[Run], folder: Path) -> None:
    """Write `scores.json` and `report.html`."""
    scores = {'schema': SCORES_SCHEMA, 'runs': [run.scores() for run in runs]}
    (folder / 'scores.json').write_text(json.dumps(scores, indent=2) + '\n')
    (folder / 'report.html').write_text(render_report(runs), encoding='utf-8', errors='replace')
