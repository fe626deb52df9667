"""One small tokenizer and chat template, to which each family adds its special tokens."""

from collections.abc import Mapping, Sequence

from tokenizers import Tokenizer, decoders, models, pre_tokenizers, processors
from transformers import PreTrainedTokenizerFast

START = '<s>'
END = '<|im_end|>'
# Random weights understand no question. So the template ends with a cue for the kind of answer.
VERDICT_CUE = '<verdict>'
LETTER_CUE = '<letter>'
_TEMPLATE = (
    '{% for message in messages %}'
    "[{{ message['role'] }}] {{ message['content'] }}<|im_end|>"
    '{% endfor %}'
    '[model]'
    "{% if 'yes or no' in messages[-1]['content'] %}<verdict>"
    "{% elif 'one letter' in messages[-1]['content'] %}<letter>"
    '{% endif %}'
)
_MERGES = [('Y', 'e'), ('Ye', 's'), ('N', 'o')]


def make_tokenizer(
    special: Sequence[str] = (),
    named: Mapping[str, str] | None = None,
    starts: bool = False,
    kind: type = PreTrainedTokenizerFast,
) -> PreTrainedTokenizerFast:
    """Return a tokenizer of single bytes, Yes and No.

    A processor finds the `named` tokens as attributes. With `starts`, both the template and the
    tokenizer write a start token, as Gemma's do. Some processors insist on a `kind` of tokenizer.
    """
    symbols = sorted(pre_tokenizers.ByteLevel.alphabet()) + [a + b for a, b in _MERGES]
    core = Tokenizer(models.BPE({symbol: i for i, symbol in enumerate(symbols)}, _MERGES))
    core.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    core.decoder = decoders.ByteLevel()
    named = dict(named or {})
    core.add_special_tokens([START, END, '<pad>', VERDICT_CUE, LETTER_CUE])
    core.add_special_tokens([*special, *named.values()])
    if starts:
        core.post_processor = processors.TemplateProcessing(
            single=f'{START} $A', special_tokens=[(START, core.token_to_id(START))]
        )
    return kind(
        tokenizer_object=core,
        bos_token=START,
        eos_token=END,
        pad_token='<pad>',
        unk_token=None,
        extra_special_tokens=named,
        chat_template='{{ bos_token }}' * starts + _TEMPLATE,
        model_input_names=['input_ids', 'attention_mask'],
        clean_up_tokenization_spaces=False,
    )
