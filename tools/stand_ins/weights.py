"""Random weights whose answers have the right form, and move with every picture and word."""

from string import ascii_lowercase
from typing import Any

import torch

from tools.stand_ins.vocabulary import END, LETTER_CUE, VERDICT_CUE

VERDICTS = ('Yes', 'No')
LETTERS = ('A', 'B', 'C')
# Each rule has one channel of the embedding: after one of these tokens comes one of those.
_RULES = (
    ((VERDICT_CUE,), VERDICTS),
    ((LETTER_CUE,), LETTERS),
    ((*VERDICTS, *LETTERS), (END,)),
)
# In standard deviations of an embedding. It must stand out of what the layers add to the channel.
_SIGNAL = 8.0
# The head's weight on that channel, which gives a lead of about 10 logits.
_PULL = 3.0
# Attention is this much sharper than at unit gain, so that single tokens and their places matter.
_SHARPNESS = 2.0


def randomize(model: Any, tokenizer: Any, embedding_scale: float) -> None:
    """Replace the weights. transformers' own are so small that a picture would change nothing."""
    for name, weight in model.named_parameters():
        if weight.dim() > 1:
            weight.normal_(std=weight[0].numel() ** -0.5)
        if name.endswith('q_proj.weight'):
            weight *= _SHARPNESS
    for module in model.modules():
        if isinstance(module, torch.nn.Embedding):
            module.weight.normal_()

    ids = tokenizer.convert_tokens_to_ids
    embeddings = model.get_input_embeddings().weight
    head = model.get_output_embeddings().weight
    # Free text is then of small letters, and never half a character or a picture's token.
    spoken = ids([*ascii_lowercase, *VERDICTS, *LETTERS])
    head[[row for row in range(len(head)) if row not in spoken]] = 0
    embeddings[:, : len(_RULES)] = 0
    head[:, : len(_RULES)] = 0
    for channel, (before, after) in enumerate(_RULES):
        embeddings[ids(list(before)), channel] = _SIGNAL
        head[ids(list(after)), channel] = _PULL
    embeddings /= embedding_scale
