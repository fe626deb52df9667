"""How many answers it takes to change a check's state."""

from vlm_genai_ros.core.frames import SECOND
from vlm_genai_ros.core.record import CheckAnswer
from vlm_genai_ros.settings.cameras_and_checks import Check

# An answer with this lead, in logits, is clear. With a threshold of 0.5, that is from 0.88 on.
CLEAR = 2.0
# So many weak answers of the model in a row always change the state.
_WEAK_OF_MODEL = 2
# The scout and a detector need more, since their answers come quickly and are near copies.
_WEAK_OF_SCOUT = 4
# Frames come quickly if they are at most so many nanoseconds apart.
QUICK = SECOND // 2


def support(check: Check, entry: CheckAnswer) -> float:
    """Return an answer's part of a change. Equal answers in a row add up, and 1 is enough."""
    if check.confirm:
        return 1 / check.confirm
    # `catch` shows the model one frame of a sighting, so there is no second answer to wait for.
    if entry.lead is None or (check.catch and not check.taught):
        return 1.0
    is_quick = entry.taught or check.is_detected
    return max(entry.lead / CLEAR, 1 / (_WEAK_OF_SCOUT if is_quick else _WEAK_OF_MODEL))


def is_enough(total: float) -> bool:
    """Say whether so much support changes the state."""
    return total > 1 - 1e-9
