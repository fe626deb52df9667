"""How right `find` is on the corridor walks, and how soon a first search ends."""

import os
import tempfile
import time
from collections import Counter
from pathlib import Path
from unittest.mock import patch

from support.pictures import DATA
from support.recordings import START, write_bag
from tools.bench.sets import CORRIDORS
from vlm_genai_ros import Vlm
from vlm_genai_ros.core.frames import SECOND
from vlm_genai_ros.imaging.pictures import Picture
from vlm_genai_ros.models.store import find_scout
from vlm_genai_ros.offline.labels.reading import read_labels
from vlm_genai_ros.offline.recordings.recording import Recording
from vlm_genai_ros.offline.search import moments

_WALKS = [*CORRIDORS.sources('a'), *CORRIDORS.sources('b')]
_TEXTS = {check: text[len('Is there ') : -1] for check, text in CORRIDORS.questions.items()}
_ABSENT = ('a ladder', 'a bicycle', 'a dog', 'a forklift', 'an umbrella', 'a traffic cone')


def finding() -> None:
    """Count the right ones among the top three of five searches of the corridor walks."""
    labels = [x for x in read_labels(DATA / 'corridors/labels.csv') if x.answer == 'yes']
    total = 0
    for check, text in _TEXTS.items():
        shown = []
        for found in Vlm().find(text, _WALKS, top=3).findings:
            name, at = Path(found['source']).name, found['time']
            right = any((x.check, x.source) == (check, name) and x.covers(at) for x in labels)
            shown.append(f'{name} {at:g} s {"right" if right else "WRONG"}')
            total += right
        print(f'  {text}: {", ".join(shown)}', flush=True)
    print(f'  => {total} of {3 * len(_TEXTS)} right')


def first_find() -> None:
    """Search the three walks as one bag with an empty cache, against embedding every frame."""
    frames = (f for walk in _WALKS for _, f in Recording(walk, CORRIDORS.settings()).read())
    jpegs = (('compressed', 'jpeg', Picture(f.image, 0, 0).jpeg) for f in frames)
    vlm, took, tops = Vlm(scout_model=find_scout('')), {}, {}
    with tempfile.TemporaryDirectory() as scratch:
        stamped = (('/image', START + n * SECOND // 5, jpeg) for n, jpeg in enumerate(jpegs))
        bag = write_bag(Path(scratch, 'bag'), stamped)
        for name, long in (('coarse first', moments.LONG), ('every frame', 10**9)):
            with (
                patch.dict(os.environ, XDG_CACHE_HOME=f'{scratch}/{name}'),
                patch.object(moments, 'LONG', long),
            ):
                for text in _TEXTS.values():
                    started, findings = time.perf_counter(), vlm.find(text, bag, top=3).findings
                    took.setdefault(name, time.perf_counter() - started)
                    tops[name, text] = [each['time'] for each in findings]
    same = sum(
        any(abs(own - at) <= 3 for own in tops['coarse first', text])
        for text in _TEXTS.values()
        for at in tops['every frame', text]
    )
    print(*(f'  {name}: {seconds:.0f} s' for name, seconds in took.items()), sep='\n')
    sooner = took['every frame'] / took['coarse first']
    print(f'  => {sooner:.1f}x sooner, target 4; {same} of 15 top moments are the same')


def confirming() -> None:
    """Confirm the top three of eleven searches of walk b, of which six are for absent things."""
    labels = [x for x in read_labels(DATA / 'corridors/labels.csv') if x.answer == 'yes']
    walk = CORRIDORS.sources('b')[0]
    counts: Counter[tuple[bool, bool]] = Counter()
    with Vlm() as vlm:
        for check, text in (_TEXTS | {text: text for text in _ABSENT}).items():
            for found in vlm.find(text, walk, top=3, confirm=True).findings:
                own = (x for x in labels if (x.check, x.source) == (check, Path(walk).name))
                is_there = any(x.covers(found['time']) for x in own)
                counts[is_there, bool(found['confirmed'])] += 1
                if is_there != bool(found['confirmed']):
                    print(f'  WRONG: {text} at {found["time"]:g} s, {found.get("probability")}')
    for is_there, kind in ((True, 'real'), (False, 'false')):
        total = counts[is_there, True] + counts[is_there, False]
        print(f'  => {counts[is_there, True]} of {total} {kind} moments were confirmed')
