"""The marks that say where the frames go in a prompt."""

import re
from collections.abc import Sequence

from vlm_genai_ros.core.errors import InputError

# Text, or the index of a frame. A clip is frame 0.
Part = str | int

_MARK = re.compile(r'<image>|<ov_genai_video_0>|<ov_genai_image_(\d{1,9})>')
_STRAY_TAG = re.compile(r'<ov_genai_(image|video)_')


def place_frames(prompt: str, count: int) -> list[Part]:
    """Split the prompt at its marks. Every frame gets a place, or the prompt is refused."""
    pieces = _MARK.split(prompt)
    texts, marks = pieces[0::2], pieces[1::2]
    if any(_STRAY_TAG.search(text) for text in texts):
        raise InputError('The prompt holds an <ov_genai_...> tag for no frame. Use <image>.')
    if not marks:
        texts, marks = ['', prompt], [None]
    groups: list[Sequence[int]]
    if any(marks):
        named = {int(mark) for mark in marks if mark}
        if not all(marks) or named != set(range(count)):
            raise InputError(
                f'The prompt names {len(named)} frames with <ov_genai_image_N>, but must name '
                f'each of the {count} in the chunk, from 0, and use no other mark.'
            )
        groups = [[int(mark)] for mark in marks]
    elif len(marks) == 1:
        groups = [range(count)]
    elif len(marks) == count:
        groups = [[index] for index in range(count)]
    else:
        raise InputError(
            f'The prompt has {len(marks)} <image> marks, but the chunk has {count} '
            f'frame{"s" * (count != 1)}. Use one mark for all frames, or one for each.'
        )
    parts: list[Part] = [texts[0]]
    for group, text in zip(groups, texts[1:], strict=True):
        parts += [*group, text]
    return [part for part in parts if part != '']


def count_marks(prompt: str) -> int:
    """Return how many marks the prompt has."""
    return len(_MARK.findall(prompt))


def check_no_marks(text: str) -> None:
    """Refuse marks in a system prompt, where no frame can go."""
    if _MARK.search(text) or _STRAY_TAG.search(text):
        raise InputError('system_prompt cannot hold frames. Move the <image> mark to the prompt.')
