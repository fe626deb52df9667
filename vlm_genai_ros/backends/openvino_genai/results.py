"""Reads a `Reply` from the results of `VLMPipeline.generate`."""

import math
from typing import Any

from vlm_genai_ros.pipeline.answering.backend import Reply, check_ending

_DURATIONS = (
    'inference',
    'generate',
    'tokenization',
    'detokenization',
    'chat_template',
    'prepare_embeddings',
    'vision_encoding',
)
_SPREAD = (*(f'{name}_duration' for name in _DURATIONS), 'ttft', 'tpot', 'ipot', 'throughput')


def read_results(
    results: Any, config: Any, tokenizer: Any, presented_as: str, one_token: bool
) -> Reply:
    """Return the best sequence. With `one_token`, the others are its alternatives."""
    tokens: dict[str, float] = {}
    for text, score in zip(results.texts, results.scores, strict=True) if one_token else ():
        tokens[text] = tokens.get(text, 0.0) + math.exp(score)
    reason = results.finish_reasons[0].name.lower() if results.finish_reasons else 'none'
    return Reply(
        results.texts[0],
        presented_as,
        None if reason == 'none' else check_ending(reason),
        _confidence(results, config, tokenizer, reason == 'stop'),
        _metrics(results.perf_metrics),
        [tokens] if tokens else [],
    )


def _confidence(results: Any, config: Any, tokenizer: Any, ended: bool) -> float | None:
    """Return the geometric mean of the tokens' probabilities."""
    score = results.scores[0]
    count = results.perf_metrics.get_num_generated_tokens()
    # A beam's score is already divided by its length, to the power of the penalty.
    power = config.length_penalty if config.num_beams > 1 else 0
    if power != 1 and max(config.num_beams, config.num_return_sequences) > 1:
        # The pipeline counts the tokens of all sequences together, so count this one's again.
        ids = tokenizer.encode(results.texts[0], add_special_tokens=False).input_ids
        count = ids.get_size() + ended
    if not count or not math.isfinite(score):
        return None
    return math.exp(min(score, 0) * count ** (power - 1))


def _metrics(perf: Any) -> dict[str, float]:
    metrics = {
        'load_time': perf.get_load_time(),
        'num_generated_tokens': perf.get_num_generated_tokens(),
        'num_input_tokens': perf.get_num_input_tokens(),
    }
    for name in _SPREAD:
        if getter := getattr(perf, f'get_{name}', None):
            spread = getter()
            # -1 stands for no samples.
            if spread.mean >= 0:
                metrics |= {f'{name}_mean': spread.mean, f'{name}_std': spread.std}
    return {name: value for name, value in metrics.items() if math.isfinite(value)}
