"""`make demo`: the real node answers about a camera, and gets a new prompt while it runs."""

import os
import sys
import time
from typing import Any

from tools.harness import Session
from vlm_genai_ros.core.errors import InputError
from vlm_genai_ros.sources.opening import choose_topic, open_source

PROMPTS = ('Describe the scene in one sentence.', 'Is there a person? Answer yes or no.')
ANSWERS_EACH = 4
SECONDS_APART = 3


def main() -> int:
    """Print a few answers to each prompt."""
    source = os.environ.get('VLM_DEMO_SOURCE') or 'sample:slideshow'
    try:
        choose_topic(open_source(source), None)
        with Session() as session:
            return _show(session, source)
    except (InputError, TimeoutError) as error:
        print(error, file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return 130


def _show(session: Session, source: str) -> int:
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
    statuses = [camera.stop(), node.stop()]
    print('\nBoth nodes have stopped.' if statuses == [0, 0] else node.output + camera.output)
    return int(failed or any(statuses))


def _line(record: dict[str, Any]) -> str:
    stamp = time.strftime('%H:%M:%S', time.localtime(record['timestamp_seconds']))
    text = record.get('result') or f'error: {record["error"]}'
    return f'  [frame {stamp}, +{record["latency_ms"] / 1000:.1f} s] {text}'


if __name__ == '__main__':
    sys.exit(main())
