"""The JSON record that the node publishes and replay writes."""

import json
from typing import Any

from vlm_genai_ros.answering.backend import Backend
from vlm_genai_ros.core.frames import SECOND, Chunk

SCHEMA = 1
Record = dict[str, Any]


def chunk_record(chunk: Chunk, prompt: str, backend: Backend, outcome: Record) -> Record:
    """Return the record of a chunk. An `outcome` that holds an `error` makes it a failure."""
    last = chunk.frames[-1]
    record = {
        'schema': SCHEMA,
        'status': 'error' if 'error' in outcome else 'ok',
        'timestamp': last.stamp,
        'timestamp_seconds': round(last.stamp / SECOND, 2),
        'frame_timestamps': [frame.stamp for frame in chunk.frames],
        'stamps_estimated': any(frame.estimated for frame in chunk.frames) or None,
        'camera': chunk.camera,
        'frame_id': last.frame_id,
        'sequence': chunk.sequence,
        'prompt': prompt or None,
        'backend': backend.name,
        'model': backend.model,
        'reused': False,
    }
    # The answer comes first, for people who read records in a terminal.
    record = {'schema': SCHEMA, 'status': None, **outcome} | record | outcome
    return {key: value for key, value in record.items() if value is not None or key == 'data'}


def error_record(error: str, **known: Any) -> Record:
    """Return the record of a question that never reached a model."""
    return {'schema': SCHEMA, 'status': 'error', 'error': error, **known}


def failure_of(record: Record) -> str:
    """Return what went wrong with the chunk or any of its checks, or nothing."""
    entries = (record, *record.get('checks', {}).values())
    return next((str(entry['error']) for entry in entries if 'error' in entry), '')


def to_json(record: Record) -> str:
    """Return the record as one line of valid UTF-8."""
    return json.dumps(record, ensure_ascii=False).encode(errors='replace').decode()
