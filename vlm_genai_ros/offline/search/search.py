"""A search of recordings by text, from its arguments to its findings and their pictures."""

import json
from collections.abc import Callable, Mapping, Sequence
from contextlib import closing
from dataclasses import asdict, dataclass
from functools import partial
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
from vlm_genai_ros.offline.search.confirming import CHECK, confirm, confirm_in_turn, question_for
from vlm_genai_ros.offline.search.latest import last_sighting, recency_among
from vlm_genai_ros.offline.search.moments import Moment, find_moments
from vlm_genai_ros.offline.search.sheet import BEST_FIRST, LAST_SEEN, draw_sheet, draw_tile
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
    # With `last`, the later moments that the model was asked about and did not confirm.
    unconfirmed: list[Finding]
    # With `last`, whether all footage was searched, and the model said no each time.
    never: bool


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
    *,
    top: int,
    load_model: Callable[[], Backend] | None,
    last: bool,
    output: str | Path | None,
    topic: str | None,
    progress: Progress,
) -> Search:
    """Check all input first, then search. With `load_model`, the model checks each finding.

    `last` needs the model, and keeps only the latest moment that it confirms.
    """
    if not text.strip():
        raise InputError('Say what to find, as in: vlm-genai find "a fire extinguisher" run1/')
    if not 1 <= top <= _MOST:
        raise InputError(f'--top must be from 1 to {_MOST}.')
    recordings = open_recordings(sources, settings, topic)
    most_pictures = top + 1 if last else top
    folder = _folder(output, most_pictures, inputs_of(recordings)) if output else None
    with closing(CachedEncoder(settings)) as encoder:
        backend = load_model() if load_model else None
        (embedding,) = encoder.embed_texts([text])
        embeddings = Embeddings(encoder)
        frames = []
        for recording in recordings:
            with progress(f'Reading {recording.name}', recording.expected_frames) as on_frame:
                frames += embeddings.sample(recording, on_frame)
        moments = find_moments(frames, embeddings, embedding, None if last else top, progress)
    if last:
        assert backend
        findings = _last_and_later(moments, frames, top, backend, progress)
    else:
        findings = _best(moments, backend, progress)
    listed = {entry: own for entry, own in findings.items() if not last or own['confirmed']}
    failures = [finding['error'] for finding in findings.values() if 'error' in finding]
    unjudged = failures + [text for recording in recordings for text in recording.problems()]
    if last:
        unjudged += _doubts(findings)
    problems = _add_camera_poses(listed, recordings) + unjudged
    sheet = None
    if folder:
        folder.has_failed = bool(failures) or any(each.has_failed for each in recordings)
        try:
            with folder.replacing(last=[SHEET]) as draft:
                key = LAST_SEEN if last else BEST_FIRST
                names = _save_pictures(text, key, findings, problems, draft)
        except (InputError, OSError) as error:
            # The findings are still worth having.
            problems.append(str(error))
        else:
            for entry, name in names.items():
                findings[entry]['picture'] = name
            problems += folder.kept_earlier
            sheet = folder.destination / SHEET
    lines = {entry: json.loads(json_line(finding)) for entry, finding in findings.items()}
    return Search(
        findings=[lines[entry] for entry in listed],
        problems=list(dict.fromkeys(problems)),
        sheet=sheet,
        unconfirmed=[line for entry, line in lines.items() if entry not in listed],
        never=last and not listed and not unjudged,
    )


def _best(
    moments: Sequence[Moment], backend: Backend | None, progress: Progress
) -> dict[IndexedFrame, Finding]:
    findings = {moment.frame: _finding(moment) for moment in moments}
    if backend:
        with progress('The model checks', len(findings)) as on_moment:
            for frame, fields in confirm(moments, backend, on_moment):
                findings[frame] |= fields
    return findings


def _last_and_later(
    moments: Sequence[Moment],
    frames: Sequence[IndexedFrame],
    top: int,
    backend: Backend,
    progress: Progress,
) -> dict[IndexedFrame, Finding]:
    with progress('The model checks', None) as on_moment:
        ask = partial(confirm_in_turn, backend=backend, on_moment=on_moment)
        answers = last_sighting(moments, recency_among(frames), top, ask)
    return {moment.frame: {**_finding(moment), **fields} for moment, fields in answers.items()}


def _doubts(findings: Mapping[IndexedFrame, Finding]) -> list[str]:
    """Return a sentence for each moment that may be the last sighting, for all that is known."""
    return [
        f'{_where(entry, finding)}: the model '
        + ('gave no answer.' if 'error' in finding else 'said yes, but too faintly to count.')
        for entry, finding in findings.items()
        if finding['confirmed'] is None
    ]


def _folder(path: str | Path, pictures: int, is_input: IsInput) -> OutputFolder:
    folder = OutputFolder(path, 'find', is_input)
    folder.prepare([SHEET, *map(_picture_name, range(1, pictures + 1))])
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
    text: str,
    key: str,
    findings: Mapping[IndexedFrame, Finding],
    problems: Sequence[str],
    draft: Path,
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
    sheet = draw_sheet(text, key, [tiles[rank] for rank in sorted(tiles)], problems)
    (draft / SHEET).write_bytes(to_jpeg(sheet))
    return {entry: _picture_name(rank) for entry, rank in ranks.items()}


def _where(entry: IndexedFrame, finding: Finding) -> str:
    if entry.file:
        return entry.file
    where = f'{entry.recording.title(entry.camera)} at {entry.time:.1f} s'
    if finding['start_time'] == finding['end_time']:
        return where
    return f'{where}, of {finding["start_time"]:.1f} to {finding["end_time"]:.1f} s'
