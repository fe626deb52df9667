"""How a prompt and its frames are put to a model, and what of a reply is its answer."""

import re
from collections.abc import Sequence

from vlm_genai_ros.settings.marks import Part, count_marks, place_frames


def present(
    prompt: str, times: Sequence[float], video: bool, takes_clips: bool
) -> tuple[str, list[Part]]:
    """Return the record's `presented_as`, and the parts of the message."""
    parts = place_frames(prompt, len(times))
    if not video or len(times) == 1:
        return 'images', parts
    if takes_clips and count_marks(prompt) <= 1:
        return 'video', place_frames(prompt, 1)
    timed: list[Part] = []
    for part in parts:
        timed += [part] if isinstance(part, str) else [f'Frame at {times[part]:.2f} s:', part]
    return 'timed_images', timed


def without_reasoning(answer: str) -> str:
    """Return what follows a model's thinking. Thinking that never ends leaves nothing."""
    answer = re.split(r'</think(?:ing)?>', answer)[-1]
    return re.split(r'<think(?:ing)?>', answer)[0]
