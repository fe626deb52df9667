"""A search of recordings by text, from its arguments to its findings and their pictures."""

import json
from collections.abc import Callable, Mapping, Sequence
from contextlib import closing
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from vlm_genai_ros.core.errors import InputError
from vlm_genai_ros.core.progress import Progress
from vlm_genai_ros.core.record import json_line
from vlm_genai_ros.imaging.draw import draw_box
from vlm_genai_ros.imaging.pictures import Picture, to_jpeg
from vlm_genai_ros.offline.outputs.files import IsInput
from vlm_genai_ros.offline.outputs.folder import OutputFolder
from vlm_genai_ros.offline.recordings.camera_poses import camera_poses
from vlm_genai_ros.offline.recordings.embedding_cache import CachedEncoder
from vlm_genai_ros.offline.recordings.embeddings import Embeddings
from vlm_genai_ros.offline.recordings.recording import (
    IndexedFrame,
    Recording,
    inputs_of,
    open_recordings,
    read_frames,
)
from vlm_genai_ros.offline.search.confirming import CHECK, confirm, question_for
from vlm_genai_ros.offline.search.moments import Moment, find_moments
from vlm_genai_ros.offline.search.sheet import draw_sheet, draw_tile
from vlm_genai_ros.pipeline.answering.backend import Backend
from vlm_genai_ros.settings.fields import Settings

SHEET = 'contact-sheet.jpg'
_MOST = 500
Finding = dict[str, Any]


@dataclass(frozen=True)
class Search:
    """The lines of `vlm-genai find`, best first. With `problems`, some footage went unjudged."""

    findings: list[Finding]
    problems: list[str]
    sheet: Path | None


def for_search(values: Mapping[str, Any], text: str) -> dict[str, Any]:
    """Return the parameters with the text as their only check, asked of single frames."""
    kept = {
        name: value
        for name, value in values.items()
        if not name.startswith('checks.') or name == f'checks.{CHECK}.threshold'
    }
    own = {'check_names': [CHECK], f'checks.{CHECK}.question': question_for(text)}
    return kept | own | {'chunk_size': 1, 'chunk_overlap': 0}


def search(
    text: str,
    sources: Sequence[str],
    settings: Settings,
    top: int,
    load_model: Callable[[], Backend] | None,
    output: str | Path | None,
    topic: str | None,
    progress: Progress,
) -> Search:
    """Check all input first, then search. With `load_model`, the model checks each finding."""
    if not text.strip():
        raise InputError('Say what to find, as in: vlm-genai find "a fire extinguisher" run1/')
    if not 1 <= top <= _MOST:
        raise InputError(f'--top must be from 1 to {_MOST}.')
    recordings = open_recordings(sources, settings, topic)
    folder = _folder(output, top, inputs_of(recordings)) if output else None
    with closing(CachedEncoder(settings)) as encoder:
        backend = load_model() if load_model else None
        (embedding,) = encoder.embed_texts([text])
        embeddings = Embeddings(encoder)
        frames = []
        for recording in recordings:
            with progress(f'Reading {recording.name}', recording.expected_frames) as on_frame:
                frames += embeddings.sample(recording, on_frame)
        moments = find_moments(frames, embeddings, embedding, top, progress)
    findings = {moment.frame: _finding(moment) for moment in moments}
    problems = _add_camera_poses(findings, recordings)
    if backend:
        with progress('The model checks', len(findings)) as on_moment:
            for frame, fields in confirm(moments, backend, on_moment):
                findings[frame] |= fields
    failures = [finding['error'] for finding in findings.values() if 'error' in finding]
    problems += failures + [text for recording in recordings for text in recording.problems()]
    sheet = None
    if folder:
        folder.has_failed = bool(failures) or any(each.has_failed for each in recordings)
        try:
            with folder.replacing(last=[SHEET]) as draft:
                names = _save_pictures(text, findings, problems, draft)
        except (InputError, OSError) as error:
            # The findings are still worth having.
            problems.append(str(error))
        else:
            for entry, name in names.items():
                findings[entry]['picture'] = name
            problems += folder.kept_earlier
            sheet = folder.destination / SHEET
    return Search(
        findings=[json.loads(json_line(finding)) for finding in findings.values()],
        problems=list(dict.fromkeys(problems)),
        sheet=sheet,
    )


def _folder(path: str | Path, top: int, is_input: IsInput) -> OutputFolder:
    folder = OutputFolder(path, 'find', is_input)
    folder.prepare([SHEET, *map(_picture_name, range(1, top + 1))])
    return folder


def _picture_name(rank: int) -> str:
    return f'found-{rank:02}.jpg'


def _finding(moment: Moment) -> Finding:
    frame = moment.frame
    finding = {
        'source': frame.recording.given,
        'time': round(frame.time, 6),
        'start_time': round(moment.span[0], 6),
        'end_time': round(moment.span[1], 6),
        'timestamp': frame.stamp,
        'score': round(moment.score, 4),
        'box': [round(side, 4) for side in moment.box],
    }
    pose = frame.recording.pose_at(frame)
    extras = {'camera': frame.camera, 'file': frame.file, 'pose': asdict(pose) if pose else None}
    return finding | {name: value for name, value in extras.items() if value}


def _add_camera_poses(
    findings: Mapping[IndexedFrame, Finding], recordings: Sequence[Recording]
) -> list[str]:
    """Give each finding that has no pose yet the camera's in `map_frame`. Return the problems."""
    problems = []
    for recording in recordings:
        own = [e for e, x in findings.items() if e.recording is recording and 'pose' not in x]
        if own and recording.settings.map_frame:
            poses, missing = camera_poses(recording, own)
            problems += missing
            for entry, pose in poses.items():
                findings[entry]['pose'] = asdict(pose)
    return problems


def _save_pictures(
    text: str, findings: Mapping[IndexedFrame, Finding], problems: Sequence[str], draft: Path
) -> dict[IndexedFrame, str]:
    """Write the pictures and the sheet, and return each finding's file name."""
    ranks = {entry: rank for rank, entry in enumerate(findings, 1)}
    tiles = {}
    for entry, frame in read_frames(findings):
        rgb = Picture(frame.image, entry.rotation, 0).rgb
        finding = findings[entry]
        rank = ranks[entry]
        (draft / _picture_name(rank)).write_bytes(to_jpeg(draw_box(rgb, finding['box'])))
        tiles[rank] = draw_tile(rgb, f'{rank}. {_where(entry, finding)}', finding)
    sheet = draw_sheet(text, [tiles[rank] for rank in sorted(tiles)], problems)
    (draft / SHEET).write_bytes(to_jpeg(sheet))
    return {entry: _picture_name(rank) for entry, rank in ranks.items()}


def _where(entry: IndexedFrame, finding: Finding) -> str:
    if entry.file:
        return entry.file
    where = f'{entry.recording.title(entry.camera)} at {entry.time:.1f} s'
    if finding['start_time'] == finding['end_time']:
        return where
    return f'{where}, of {finding["start_time"]:.1f} to {finding["end_time"]:.1f} s'
