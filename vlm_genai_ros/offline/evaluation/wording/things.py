"""Says how many of the labelled things a run's checks find, and how many boxes are wrong."""

from vlm_genai_ros.offline.evaluation.scores import ThingScores
from vlm_genai_ros.offline.evaluation.wording.findings import Checks
from vlm_genai_ros.offline.evaluation.wording.phrases import are, counted, listed, scope


def of(checks: Checks) -> dict[str, ThingScores]:
    """Return the figures over things, for the checks that have them."""
    return {name: figures.things for name, figures in checks.items() if figures.things}


def standing(checks: Checks) -> str:
    """Return the words that follow the name of a run that has no other to be held against."""
    parts = []
    for name, things in of(checks).items():
        low, high = checks[name].intervals['things.f1'] or (0, 1)
        parts.append(f'{things.f1:.2f} for {name} (95% interval {low:.2f} to {high:.2f})')
    return f'has an F1 over things of {listed(parts)}'


def finds(checks: Checks) -> str:
    """Return the words that follow a run's name."""
    own = of(checks)
    right = sum(things.right for things in own.values())
    missed = sum(things.missed for things in own.values())
    labelled = counted(right + missed, 'labelled thing')
    return f'finds {right} of {labelled}{scope(own, checks)} and misses {missed or "none"}'


def wrong(checks: Checks) -> str:
    """Return a sentence about the boxes."""
    own = of(checks)
    boxes = sum(things.boxes for things in own.values())
    if not boxes:
        return f'It gives no box{scope(own, checks)}.'
    mistakes = are(sum(things.wrong for things in own.values()), 'wrong')
    text = f'It gives {counted(boxes, "box", "boxes")}{scope(own, checks)}, of which {mistakes}'
    first, *others = own.values()
    if others or first.median_iou is None:
        return f'{text}.'
    return f'{text}, and the right ones have a median IoU of {first.median_iou:.2f}.'
