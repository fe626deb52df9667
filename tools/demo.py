"""`make demo`: the real node answers about a camera, and then the scout keeps up with it."""

import os
import sys
import time
from typing import Any

from tools.harness import Process, Session
from vlm_genai_ros.cli.shared import progress_bar
from vlm_genai_ros.core.errors import BackendError, InputError
from vlm_genai_ros.models.prepare import prepare
from vlm_genai_ros.settings.configuration import at_startup
from vlm_genai_ros.settings.params_file import read_params
from vlm_genai_ros.sources.opening import choose_topic, open_source
from vlm_genai_ros.teaching.teach import PARAMS, teach

PROMPTS = ('Describe the scene in one sentence.', 'Is there a person? Answer yes or no.')
ANSWERS_EACH = 3
SECONDS_APART = 3
QUESTION, LABELS, SECONDS_OF_SCOUT = 'Is there a person?', 16, 20


def main() -> int:
    """Print a few answers to each prompt, and then a check's changes."""
    source = os.environ.get('VLM_DEMO_SOURCE') or 'sample:slideshow'
    try:
        choose_topic(open_source(source), None)
        with Session() as session:
            failed = _show_model(session, source)
        with Session() as session:
            return int(_show_scout(session, source) or failed)
    except (InputError, BackendError, TimeoutError) as error:
        print(error, file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return 130


def _show_model(session: Session, source: str) -> bool:
    records = session.records()
    print(f'Starting vlm_node, and source_node with {source}. Loading the model...', flush=True)
    node = session.start('vlm_node', {'prompt': PROMPTS[0], 'frame_rate': 1 / SECONDS_APART})
    camera = session.start('source_node', {'source': source, 'loop': True, 'restamp': True})
    failed = False
    for prompt in PROMPTS:
        if prompt == PROMPTS[0]:
            print(f'\nprompt: {prompt}', flush=True)
        else:
            print(f'\nros2 param set /vlm prompt "{prompt}"', flush=True)
            failed |= not session.set('prompt', prompt).successful
        shown = 0
        while shown < ANSWERS_EACH:
            session.wait(lambda: records)
            if (record := records.pop(0))['prompt'] == prompt:
                print(_line(record), flush=True)
                shown, failed = shown + 1, failed or record['status'] != 'ok'
    return not _stop(camera, node) or failed


def _show_scout(session: Session, source: str) -> bool:
    print('\nThat took seconds a frame. Now the scout. The first time, it downloads 1.5 GB.')
    prepare('scout', report=lambda step: print(f'  {step}...', flush=True))
    values = {'check_names': ['person'], 'checks.person.question': QUESTION}
    print(
        f'\nThe model labels {LABELS} frames for "{QUESTION}", and teaches the scout.', flush=True
    )
    try:
        teach(
            [source], at_startup(values), session.folder, max_labels=LABELS, progress=progress_bar
        )
        values = read_params(session.folder / PARAMS)
    except InputError as error:
        print(f'{error}\nSo the scout only picks the frames for the model, with catch.')
        values |= {'checks.person.catch': True, 'frame_rate': 1 / SECONDS_APART}
    records = session.records()
    node = session.start('vlm_node', values)
    camera = session.start('source_node', {'source': source, 'loop': True, 'restamp': True})
    session.wait(lambda: records)
    print(f'\ncheck: {QUESTION}', flush=True)
    shown, state, end = 0, None, time.monotonic() + SECONDS_OF_SCOUT
    while time.monotonic() < end:
        session.wait(lambda shown=shown: records[shown:])
        record, shown = records[shown], shown + 1
        if state != (state := record['checks']['person']['state']):
            print(
                _line({**record, 'result': f'{state}, by the {record.get("by", "model")}'}),
                flush=True,
            )
    print(f'{shown} answers in {SECONDS_OF_SCOUT} s. docs/teaching.md does this for your own bag.')
    return not _stop(camera, node) or any(record['status'] != 'ok' for record in records)


def _stop(*processes: Process) -> bool:
    unclean = [process for process in processes if process.stop()]
    print(*(process.output for process in unclean), end='')
    return not unclean


def _line(record: dict[str, Any]) -> str:
    stamp = time.strftime('%H:%M:%S', time.localtime(record['timestamp_seconds']))
    text = record.get('result') or f'error: {record["error"]}'
    return f'  [frame {stamp}, +{record["latency_ms"] / 1000:.1f} s] {text}'


if __name__ == '__main__':
    sys.exit(main())
