"""LLaVA 1.5."""

import transformers

from tools.stand_ins.stand_in import VISION, StandIn, text_sizes
from tools.stand_ins.vocabulary import make_tokenizer

_SIDE = 112


class Llava(StandIn):
    """Its processor crops the centre of a picture."""

    image_tag = '<image>\n'

    def __init__(self) -> None:
        tokenizer = make_tokenizer(named={'image_token': '<image>'})
        config = transformers.LlavaConfig(
            text_config=transformers.LlamaConfig(**text_sizes(tokenizer)),
            vision_config=transformers.CLIPVisionConfig(**VISION, image_size=_SIDE),
            image_token_index=tokenizer.image_token_id,
            tie_word_embeddings=False,
        )
        processor = transformers.LlavaProcessor(
            transformers.CLIPImageProcessor(size={'shortest_edge': _SIDE}, crop_size=_SIDE),
            tokenizer,
            patch_size=VISION['patch_size'],
            vision_feature_select_strategy='default',
            num_additional_image_tokens=1,
        )
        super().__init__(transformers.LlavaForConditionalGeneration(config), tokenizer, processor)
