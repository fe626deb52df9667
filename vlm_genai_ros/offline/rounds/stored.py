"""A list as it is stored in its output folder: `things.json` or `events.json`, and more."""

import zipfile
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from vlm_genai_ros.core.geometry import Calibration
from vlm_genai_ros.core.record import json_line
from vlm_genai_ros.offline.rounds.report import (
    EVENTS,
    THINGS,
    Card,
    FloorPlan,
    Keyframe,
    Report,
    Route,
    Searched,
    Shot,
)
from vlm_genai_ros.things.earlier import SCHEMA, stored_list

KEYFRAMES = 'things-route.zip'


def plan_file(kind: str) -> str:
    """Return the name of a list's floor plan."""
    return f'{kind}-floor-plan.png'


def stored_kind(folder: Path) -> str | None:
    """Return what the list in a folder is of, if there is one."""
    return next((kind for kind in (THINGS, EVENTS) if (folder / f'{kind}.json').is_file()), None)


def write_report(folder: Path, report: Report) -> None:
    """Write a list whose pictures are files in this folder, and whose keyframes are JPEGs."""
    numbers = {source: number for number, source in enumerate(report.searched)}
    plan = report.floor_plan
    compared_with = report.compared_with
    content = {
        'schema': SCHEMA,
        'map_frame': report.map_frame,
        'checks': report.checks,
        'sources': [asdict(source) for source in report.searched],
        'compared_with': None if compared_with is None else list(map(asdict, compared_with)),
        'problems': report.problems,
        'notes': report.notes,
        report.kind: [_item(card, numbers) for card in report.cards],
        'routes': [asdict(route) for route in report.routes],
        'keyframes': [_pose_of(keyframe) for keyframe in report.keyframes],
        'floor_plan': plan and {key: own for key, own in asdict(plan).items() if key != 'png'},
    }
    (folder / f'{report.kind}.json').write_text(json_line(content) + '\n', encoding='utf-8')
    if plan:
        (folder / plan_file(report.kind)).write_bytes(plan.png)
    if report.keyframes:
        with zipfile.ZipFile(folder / KEYFRAMES, 'w') as archive:
            for number, keyframe in enumerate(report.keyframes):
                assert isinstance(keyframe.image, bytes)
                archive.writestr(zipfile.ZipInfo(f'{number}.jpg'), keyframe.image)


def read_report(folder: Path, kind: str) -> Report:
    """Read a list. The files beside its JSON only illustrate it, and any of them may be gone."""
    with stored_list(folder / f'{kind}.json') as content:
        searched = [Searched(**source) for source in content['sources']]
        compared_with = content['compared_with']
        return Report(
            kind=kind,
            cards=[_card(item, folder, searched) for item in content[kind]],
            searched=searched,
            checks=content['checks'],
            map_frame=content['map_frame'],
            routes=[Route(**route) for route in content['routes']],
            keyframes=list(_keyframes(content['keyframes'], folder)),
            floor_plan=_floor_plan(content['floor_plan'], folder / plan_file(kind)),
            compared_with=compared_with and [Searched(**source) for source in compared_with],
            problems=content['problems'],
            notes=content['notes'],
        )


def _item(card: Card, numbers: Mapping[Searched, int]) -> dict[str, Any]:
    details = {
        'picture': _shot_as_dict(card.picture),
        'source': numbers[card.source] if card.source else None,
        'span': card.span,
        'ended_at': card.ended_at,
        'seen_from': card.seen_from,
        'view': card.view and _pose_of(card.view),
        'earlier_picture': _shot_as_dict(card.earlier_picture),
        'earlier_fields': card.earlier_fields,
    }
    return {**card.fields, 'place': card.place, 'card': details}


def _card(item: Mapping[str, Any], folder: Path, searched: list[Searched]) -> Card:
    details = item['card']
    start, end = map(int, details['span'])
    needed = {key: str(item[key]) for key in ('id', 'check', 'state')}
    return Card(
        fields={key: own for key, own in item.items() if key not in ('place', 'card')} | needed,
        picture=_shot(details['picture'], folder),
        source=None if details['source'] is None else searched[details['source']],
        span=(start, end),
        ended_at=int(details['ended_at']),
        place=item['place'],
        seen_from=details['seen_from'] and tuple(details['seen_from']),
        view=_keyframe(details['view'], image=b'') if details.get('view') else None,
        earlier_picture=_shot(details['earlier_picture'], folder),
        earlier_fields=details['earlier_fields'],
    )


def _shot_as_dict(shot: Shot | None) -> dict[str, Any] | None:
    if not shot:
        return None
    assert isinstance(shot.image, Path)
    return {'file': shot.image.name, 'box': shot.box, 'stamp': shot.stamp, 'name': shot.name}


def _shot(content: Mapping[str, Any] | None, folder: Path) -> Shot | None:
    if not content:
        return None
    # A list names no file outside its folder.
    file = folder / Path(content['file']).name
    return Shot(file, content['box'], int(content['stamp']), is_marked=True, name=content['name'])


def _pose_of(keyframe: Keyframe) -> dict[str, Any]:
    return {
        'stamp': keyframe.stamp,
        'matrix': keyframe.matrix.round(4).tolist(),
        'lens': asdict(keyframe.lens),
        'rotation': keyframe.rotation,
    }


def _keyframes(poses: list[dict[str, Any]], folder: Path) -> Iterator[Keyframe]:
    unusable = suppress(OSError, KeyError, EOFError, zipfile.BadZipFile)
    with unusable, zipfile.ZipFile(folder / KEYFRAMES) as archive:
        for number, pose in enumerate(poses):
            yield _keyframe(pose, archive.read(f'{number}.jpg'))


def _keyframe(pose: Mapping[str, Any], image: bytes) -> Keyframe:
    return Keyframe(
        image=image,
        stamp=pose['stamp'],
        matrix=np.array(pose['matrix'], float).reshape(4, 4),
        lens=Calibration(**pose['lens']),
        rotation=pose['rotation'],
    )


def _floor_plan(content: Mapping[str, Any] | None, file: Path) -> FloorPlan | None:
    return FloorPlan(file.read_bytes(), **content) if content and file.is_file() else None
