"""How a prompt and its frames are put to a model, and what of a reply is its answer."""

import re
from collections.abc import Sequence

from vlm_genai_ros.pipeline.answering.backend import Reply
from vlm_genai_ros.settings.placeholders import Part, count_placeholders, place_frames

_THINKING = r'(?:seed:|mm:)?(?:think(?:ing)?|thoughts?|reason(?:ing)?)'
THINKING_STARTS = re.compile(
    rf'<\|?(?:begin_of_|start_)?{_THINKING}\|?>|\[THINK\]|\u25c1think\u25b7'
    r'|<\|channel\|?>(?:analysis|thought)|<unused\d+>',
    re.IGNORECASE,
)
# Gemma's fine-tunes put their reasoning between two of its spare tokens.
THINKING_ENDS = re.compile(
    rf'<\|?(?:/|end_of_|end_){_THINKING}\|?>|\[/THINK\]|\u25c1/think\u25b7|<channel\|>'
    r'|<\|channel\|>final<\|message\|>|<unused95>|<unused\d+>.*?<unused\d+>',
    re.IGNORECASE | re.DOTALL,
)
_TURN_ENDS = re.compile(
    r'<\|(?:im_end|eot_id|eot|end|endoftext|end_of_text|user)\|>'
    r'|<(?:end_of_turn|end_of_utterance|eos|turn\|)>|</s>\s*\Z'
)
_MARKER = re.compile(r'<[|\uff5c][\w\u2581/]{1,40}[|\uff5c]>|<(?:start_of_turn|bos|pad)>')


def present(
    prompt: str, times: Sequence[float], video: bool, takes_clips: bool
) -> tuple[str, list[Part]]:
    """Return the record's `presented_as`, and the parts of the message."""
    parts = place_frames(prompt, len(times))
    if not video or len(times) == 1:
        return 'images', parts
    if takes_clips and count_placeholders(prompt) <= 1:
        return 'video', place_frames(prompt, 1)
    timed: list[Part] = []
    for part in parts:
        timed += [part] if isinstance(part, str) else [f'Frame at {times[part]:.2f} s:', part]
    return 'timed_images', timed


def answer_text(text: str) -> str:
    """Return what follows a model's thinking, without its template's markers.

    Thinking that never ends leaves nothing, and what runs on past the end of the turn is cut.
    """
    text = THINKING_STARTS.split(THINKING_ENDS.split(text)[-1], 1)[0]
    return _MARKER.sub('', _TURN_ENDS.split(text, 1)[0])


def shows_reasoning(reply: Reply) -> bool:
    """Say whether the model thought before it answered, or began to."""
    return reply.reasoned or any(
        tag.search(reply.text) for tag in (THINKING_STARTS, THINKING_ENDS)
    )
