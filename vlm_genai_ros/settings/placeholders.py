"""The placeholders that say where the frames go in a prompt."""

import re
from collections.abc import Sequence

from vlm_genai_ros.core.errors import InputError

# Text, or the index of a frame. A clip is frame 0.
Part = str | int

_PLACEHOLDER = re.compile(r'<image>|<ov_genai_video_0>|<ov_genai_image_(\d{1,9})>')
_UNKNOWN_TAG = re.compile(r'<ov_genai_(image|video)_')


def place_frames(prompt: str, count: int) -> list[Part]:
    """Split the prompt at its placeholders. Every frame gets a place, or the prompt is refused."""
    split = _PLACEHOLDER.split(prompt)
    texts = split[0::2]
    placeholders = split[1::2]
    if any(_UNKNOWN_TAG.search(text) for text in texts):
        raise InputError('The prompt holds an <ov_genai_...> tag for no frame. Use <image>.')
    if not placeholders:
        texts = ['', prompt]
        placeholders = [None]
    groups: list[Sequence[int]]
    if any(placeholders):
        named = {int(placeholder) for placeholder in placeholders if placeholder}
        if not all(placeholders) or named != set(range(count)):
            raise InputError(
                f'The prompt names {len(named)} frames with <ov_genai_image_N>, but must name '
                f'each of the {count} in the chunk, from 0, and use no other placeholder.'
            )
        groups = [[int(placeholder)] for placeholder in placeholders]
    elif len(placeholders) == 1:
        groups = [range(count)]
    elif len(placeholders) == count:
        groups = [[index] for index in range(count)]
    else:
        raise InputError(
            f'The prompt has {len(placeholders)} <image> placeholders, but the chunk has {count} '
            f'frame{"s" * (count != 1)}. Use one placeholder for all frames, or one for each.'
        )
    parts: list[Part] = [texts[0]]
    for group, text in zip(groups, texts[1:], strict=True):
        parts += [*group, text]
    return [part for part in parts if part != '']


def count_placeholders(prompt: str) -> int:
    """Return how many placeholders the prompt has."""
    return len(_PLACEHOLDER.findall(prompt))


def check_no_placeholders(text: str) -> None:
    """Refuse placeholders in a system prompt, where no frame can go."""
    if _PLACEHOLDER.search(text) or _UNKNOWN_TAG.search(text):
        raise InputError('system_prompt cannot hold frames. Move <image> to the prompt.')
