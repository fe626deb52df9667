"""A scout whose boxes come from a script, for evaluations."""

from contextlib import nullcontext
from dataclasses import replace
from types import SimpleNamespace

from vlm_genai_ros.core.record import CheckAnswer, FoundBox
from vlm_genai_ros.offline.evaluation import evaluate
from vlm_genai_ros.pipeline.answering.scout import ScoutResult


def seen(*boxes, **more):
    """Return a yes with these boxes, or a no if there are none."""
    if not boxes:
        return CheckAnswer('no', 0.1)
    found = tuple(box if isinstance(box, FoundBox) else FoundBox(box, 0.9) for box in boxes)
    entry = CheckAnswer(found[0].answer or 'yes', box=found[0].box, boxes=found, lead=9.0)
    if found[0].answer:
        return replace(entry, probabilities={found[0].answer: 0.9}, **more)
    return replace(entry, probability=0.9, **more)


class BoxScout:
    """Each check's `taught` names a script, which is a function of the frame."""

    model = 'scout'

    def __init__(self, settings, scripts, absent):
        self._scripts = scripts
        self.encoder = SimpleNamespace(seconds=0.01)
        file = SimpleNamespace(taught_on=None, absent=absent, thing_head=object())
        self.taught = dict.fromkeys(settings.scouted_checks(), file)

    def look(self, frame, camera):
        checks = camera.scouted_checks
        return ScoutResult({n: self._scripts[c.taught](frame) for n, c in checks.items()})


def evaluate_with(monkeypatch, folder, absent='', **scripts):
    """Let `evaluate` use a `BoxScout`, with an empty taught file for each script."""
    monkeypatch.chdir(folder)
    for name in scripts:
        (folder / name).touch()

    def open_scout(settings):
        needed = settings.scouted_checks()
        return nullcontext(BoxScout(settings, scripts, absent) if needed else None)

    monkeypatch.setattr(evaluate, 'open_scout', open_scout)
