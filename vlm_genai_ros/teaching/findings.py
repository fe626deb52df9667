"""Describes found moments: their lines of JSON, the model's word on them, and their pictures."""

import math
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np

from vlm_genai_ros.answering.answerer import Answerer, Job
from vlm_genai_ros.answering.backend import Backend
from vlm_genai_ros.core.frames import Chunk, Frame
from vlm_genai_ros.core.record import NO, YES
from vlm_genai_ros.evaluation.feed import Feed
from vlm_genai_ros.events.poses import PoseTrack
from vlm_genai_ros.imaging.draw import draw_record
from vlm_genai_ros.imaging.pictures import LazyPicture, OpenCvImaging, resize, to_jpeg
from vlm_genai_ros.teaching.finding import Moment

# The name of the one check that a search's settings have.
CHECK = 'found'
SHEET = 'contact-sheet.jpg'
_PICTURE = re.compile(r'found-\d{2,3}\.jpg')
_TILE_WIDTH, _CAPTION, _GAP = 480, 46, 6
Finding = dict[str, Any]


def for_search(values: Mapping[str, Any], text: str) -> dict[str, Any]:
    """Return the parameters with the text as their only check, asked of single frames."""
    kept = {
        name: value
        for name, value in values.items()
        if not name.startswith('checks.') or name == f'checks.{CHECK}.threshold'
    }
    question = text if text.endswith('?') else f'Is there {text}?'
    own = {'check_names': [CHECK], f'checks.{CHECK}.question': question}
    return kept | own | {'chunk_size': 1, 'chunk_overlap': 0}


def describe_moments(
    moments: Sequence[Moment],
    backend: Backend | None = None,
    output: Path | None = None,
    on_moment: Callable[[], object] = lambda: None,
) -> list[Finding]:
    """Return a finding for each. A `backend` checks them, and `output` gets their pictures."""
    poses = {feed: PoseTrack(feed.poses()) for feed in {m.shot.footage.feed for m in moments}}
    findings = {m.shot: _finding(m, poses[m.shot.footage.feed]) for m in moments}
    if not backend and not output:
        return list(findings.values())
    for old in output.iterdir() if output else ():
        if _PICTURE.fullmatch(old.name):
            old.unlink()
    ranks, tiles = {shot: rank for rank, shot in enumerate(findings, 1)}, {}
    for footage in dict.fromkeys(shot.footage for shot in findings):
        rotation = footage.feed.settings.active_cameras()[footage.camera].rotation
        for shot, frame in footage.frames(findings):
            finding, rank = findings[shot], ranks[shot]
            if backend:
                finding |= _verdict(backend, footage.feed, footage.camera, frame)
            if output:
                picture = LazyPicture(frame.image, rotation, 0)
                finding['picture'] = f'found-{rank:02}.jpg'
                (output / finding['picture']).write_bytes(picture.jpeg)
                tiles[rank] = _tile(picture.rgb, rank, finding)
            on_moment()
    if output and tiles:
        (output / SHEET).write_bytes(to_jpeg(_sheet([tiles[rank] for rank in sorted(tiles)])))
    return list(findings.values())


def _finding(moment: Moment, poses: PoseTrack) -> Finding:
    shot, feed, camera = moment.shot, moment.shot.footage.feed, moment.shot.footage.camera
    finding = {
        'source': feed.name,
        'time': round(shot.time, 6),
        'timestamp': shot.stamp,
        'score': round(moment.score, 4),
    }
    pose, file = poses.at(shot.stamp), shot.frame_id if feed.files else ''
    extras = {'camera': camera, 'file': file, 'pose': asdict(pose) if pose else None}
    return finding | {name: value for name, value in extras.items() if value}


def _verdict(backend: Backend, feed: Feed, camera: str, frame: Frame) -> Finding:
    asked = replace(feed.settings.active_cameras()[camera], prompt='')
    job = Job(Chunk(camera, (frame,)), asked, feed.settings, backend, None, on_demand=True)
    outcome = Answerer(OpenCvImaging()).answer(job)
    entry = (outcome.checks or {})[CHECK]
    if entry.answer not in (YES, NO):
        reason = entry.error or outcome.error or f'The model said neither yes nor no: {entry.text}'
        return {'confirmed': None, 'error': reason}
    sure = {} if entry.probability is None else {'probability': entry.probability}
    return {'confirmed': entry.answer == YES, **sure}


def _tile(rgb: np.ndarray, rank: int, finding: Finding) -> np.ndarray:
    height, width = rgb.shape[:2]
    scale = _TILE_WIDTH / max(height, width)
    small = resize(rgb, (max(round(width * scale), 1), max(round(height * scale), 1)))
    spare = _TILE_WIDTH - small.shape[1]
    tile = np.pad(small, ((0, _CAPTION), (spare // 2, spare - spare // 2), (0, 0)))
    where = finding.get('file') or f'{Path(finding["source"]).name} at {finding["time"]:.1f} s'
    verdicts = {True: 'confirmed', False: 'the model says no', None: 'not checked'}
    verdict = f', {verdicts[finding["confirmed"]]}' if 'confirmed' in finding else ''
    caption = f'{rank}. {where}, score {finding["score"]:.3f}{verdict}'
    return draw_record(tile, {'status': 'ok', 'result': caption}, None)


def _sheet(tiles: Sequence[np.ndarray]) -> np.ndarray:
    columns = math.ceil(math.sqrt(len(tiles)))
    height, width = max(len(tile) for tile in tiles) + _GAP, _TILE_WIDTH + _GAP
    rows = math.ceil(len(tiles) / columns)
    sheet = np.zeros((rows * height + _GAP, columns * width + _GAP, 3), np.uint8)
    for index, tile in enumerate(tiles):
        row, column = divmod(index, columns)
        top, left = row * height + _GAP, column * width + _GAP
        sheet[top : top + len(tile), left : left + _TILE_WIDTH] = tile
    return sheet
