"""What a model's chat template does that the pipeline does not allow for."""

from dataclasses import dataclass
from typing import Any

from vlm_genai_ros.models.runtime import import_quietly
from vlm_genai_ros.pipeline.answering.prompt import THINKING_STARTS

_SAMPLE = [{'role': 'user', 'content': 'Hello'}]


@dataclass(frozen=True)
class Template:
    """Make one with `examine`."""

    # The model's text then starts inside its reasoning, with no tag.
    opens_thinking: bool = False
    # Both the template and the tokenizer write the start token, as Gemma 3's do.
    starts_twice: bool = False

    def history(self, messages: list[dict[str, str]]) -> Any:
        """Return a `ChatHistory` that comes to one start token."""
        history = import_quietly('openvino_genai').ChatHistory(messages)
        if self.starts_twice:
            history.set_extra_context({'bos_token': ''})
        return history


def examine(pipeline: Any) -> Template:
    """Try the template on a sample."""
    tokenizer = pipeline.get_tokenizer()
    text = tokenizer.apply_chat_template(Template().history(_SAMPLE), add_generation_prompt=True)
    opens = any(not text[tag.end() :].strip() for tag in THINKING_STARTS.finditer(text))
    start = tokenizer.get_bos_token()
    ids = tokenizer.encode(text, add_special_tokens=True).input_ids.data[0].tolist()
    if not start or not text.startswith(start) or ids[:2] != [tokenizer.get_bos_token_id()] * 2:
        return Template(opens)
    # The start token is only doubled with paged attention. The pipeline does not say whether it
    # uses that, so count the input tokens of a trial.
    config = pipeline.get_generation_config()
    config.max_new_tokens = 1
    results = pipeline.generate(Template().history(_SAMPLE), generation_config=config)
    return Template(opens, results.perf_metrics.get_num_input_tokens() >= len(ids))
