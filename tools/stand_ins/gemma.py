"""Gemma 3."""

import transformers

from tools.stand_ins.stand_in import VISION, WIDTH, StandIn, text_sizes
from tools.stand_ins.vocabulary import make_tokenizer

_TOKENS = {
    'boi_token': '<start_of_image>',
    'eoi_token': '<end_of_image>',
    'image_token': '<image_soft_token>',
}
_SIDE = 224
# As many as in the real model, so that a picture is longer than a scheduler's default batch.
_PICTURE_TOKENS = 256


class Gemma3(StandIn):
    """The tokens of a picture all attend to each other."""

    image_tag = _TOKENS['boi_token']
    embedding_scale = WIDTH**0.5

    def __init__(self) -> None:
        tokenizer = make_tokenizer(named=_TOKENS, starts=True)
        layers = {
            'head_dim': 32,
            'query_pre_attn_scalar': 32,
            'layer_types': ['sliding_attention', 'full_attention'],
            'sliding_window': 1024,
        }
        config = transformers.Gemma3Config(
            text_config=text_sizes(tokenizer) | layers,
            vision_config=VISION | {'image_size': _SIDE, 'vision_use_head': False},
            mm_tokens_per_image=_PICTURE_TOKENS,
            boi_token_index=tokenizer.boi_token_id,
            eoi_token_index=tokenizer.eoi_token_id,
            image_token_index=tokenizer.image_token_id,
            tie_word_embeddings=False,
        )
        processor = transformers.Gemma3Processor(
            transformers.Gemma3ImageProcessor(size={'height': _SIDE, 'width': _SIDE}),
            tokenizer,
            image_seq_length=_PICTURE_TOKENS,
        )
        model = transformers.Gemma3ForConditionalGeneration(config)
        super().__init__(model, tokenizer, processor)
