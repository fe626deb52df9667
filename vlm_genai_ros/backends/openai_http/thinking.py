"""Tells reasoning that the token limit cut from an answer, where the server marks neither."""

import re
from dataclasses import replace

from vlm_genai_ros.pipeline.answering.backend import Reply
from vlm_genai_ros.pipeline.answering.prompt import THINKING_ENDS, THINKING_STARTS, shows_reasoning

_NAME = re.compile(r'(?<!non-)(?<!no-)thinking|reason|qvq', re.IGNORECASE)
_MUSING = re.compile(
    r'\s*(?:(?:(?:okay|ok|alright|got it|hmm|so|first)\W{1,3}){1,2}'
    r"(?:the user|let(?:'s| me)|i need)"
    r'|the user (?:wants|is asking|asks|asked)|(?:we|i) need to|thinking process)\b',
    re.IGNORECASE,
)


class Thinking:
    """Some chat templates open `<think>` themselves, so a reply that is cut early has no tag."""

    def __init__(self, model: str) -> None:
        # Until a whole reply shows whether it does, the model's name is the best sign.
        self._opens_unseen = bool(_NAME.search(model))

    def tagged(self, reply: Reply) -> Reply:
        """Return the reply, with the opening tag if all of it is reasoning."""
        if THINKING_ENDS.search(reply.text):
            self._opens_unseen = not THINKING_STARTS.search(reply.text)
        elif reply.finish_reason != 'length' or shows_reasoning(reply):
            self._opens_unseen = False
        elif self._opens_unseen or _MUSING.match(reply.text):
            return replace(reply, text=f'<think>{reply.text}')
        return reply
