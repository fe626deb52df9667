"""`make demo`: the real node answers about a camera, and then the scout keeps up with it."""

import json
import os
import shlex
import sys
import time
from pathlib import Path
from typing import Any

from std_msgs.msg import String

from tools.harness import Process, Session
from vlm_genai_ros import Vlm
from vlm_genai_ros.cli.shared import progress_bar
from vlm_genai_ros.core.errors import BackendError, InputError
from vlm_genai_ros.models.prepare import prepare
from vlm_genai_ros.sources.opening import choose_topic, open_source

PROMPTS = ('Describe the scene in one sentence.', 'Is there a person? Answer yes or no.')
ANSWERS_EACH = 3
SECONDS_APART = 3
SLIDESHOW, QUESTION, SECONDS_OF_SCOUT = 'sample:slideshow', 'Is there a person?', 30
CLICKS = Path(__file__).with_name('slideshow.labels.csv')


def main() -> int:
    """Print a few answers to each prompt, and then an event."""
    source = os.environ.get('VLM_DEMO_SOURCE') or SLIDESHOW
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
            print(f'\nros2 param set /vlm prompt {shlex.quote(json.dumps(prompt))}', flush=True)
            failed |= not session.set('prompt', prompt).successful
        shown = 0
        while shown < ANSWERS_EACH:
            session.wait(lambda: records)
            if (record := records.pop(0))['prompt'] == prompt:
                print(_line(record), flush=True)
                shown, failed = shown + 1, failed or record['status'] != 'ok'
    return not _stop(camera, node) or failed


def _show_scout(session: Session, source: str) -> bool:
    print('\nThat took seconds a frame. Now the scout. The first time, it downloads 1.6 GB.')
    prepare('scout', report=lambda step: print(f'  {step}...') if sys.stdout.isatty() else None)
    print(f'\nTeaching "{QUESTION}" from three clicks on the face in the slideshow.', flush=True)
    folder = session.folder / 'evidence'
    vlm = Vlm(checks={'person': {'question': QUESTION, 'second_opinion': False}})
    taught = vlm.teach(SLIDESHOW, labels=CLICKS, output=session.folder, progress=progress_bar)
    events = session.listen('/vlm/events', String, lambda message: json.loads(message.data))
    records, values = session.records(), {'evidence_path': str(folder)}
    node = session.start('vlm_node', values, '--params-file', taught.params_file)
    camera = session.start('source_node', {'source': source, 'loop': True, 'restamp': True})
    session.wait(lambda: records)
    print(f'\nros2 topic echo /vlm/events    # on {source}', flush=True)
    end = time.monotonic() + SECONDS_OF_SCOUT
    session.wait(lambda: events[1:] or time.monotonic() > end)
    is_clean, ended = _stop(camera, node), list(Vlm().events(folder))
    print(f'  The scout answered {len(records)} frames. docs/tutorial.md teaches it on your bag.')
    for event in ended:
        box = ', '.join(f'{side:.2f}' for side in event['box'])
        lasted = (event['end'] - event['start']) / 1e9
        print(f'  event {event["id"]}: person for {lasted:.1f} s, best frame with box [{box}]')
    if not ended:
        print('  It saw nobody who looks like that face.')
    return not is_clean or any(record['status'] != 'ok' for record in records)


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
