"""InternVL. transformers' own class answers, and its weights are saved in the makers' layout."""

from pathlib import Path

import transformers

from tools.stand_ins.own_code.internvl_chat import ChatConfig, ChatModel
from tools.stand_ins.stand_in import VISION, StandIn, text_sizes
from tools.stand_ins.vocabulary import make_tokenizer

_TOKENS = {
    'start_image_token': '<img>',
    'end_image_token': '</img>',
    'context_image_token': '<IMG_CONTEXT>',
    'video_token': '<video>',
}
_TILE = 56
_TILE_TOKENS = 4
_COLOURS = {'image_mean': [0.485, 0.456, 0.406], 'image_std': [0.229, 0.224, 0.225]}


class InternVl(StandIn):
    """It cuts a picture into tiles, and adds a thumbnail."""

    image_tag = '<IMG_CONTEXT>\n'

    def __init__(self) -> None:
        tokenizer = make_tokenizer(named=_TOKENS)
        config = transformers.InternVLConfig(
            text_config=transformers.Qwen2Config(**text_sizes(tokenizer)),
            vision_config=VISION | {'image_size': _TILE},
            image_token_id=tokenizer.context_image_token_id,
            tie_word_embeddings=False,
        )
        size = {'height': _TILE, 'width': _TILE}
        processor = transformers.InternVLProcessor(
            image_processor=transformers.GotOcr2ImageProcessor(size=size, **_COLOURS),
            video_processor=transformers.InternVLVideoProcessor(),
            tokenizer=tokenizer,
            image_seq_length=_TILE_TOKENS,
        )
        model = transformers.InternVLForConditionalGeneration(config)
        super().__init__(model, tokenizer, processor)

    def save(self, folder: Path) -> None:
        """Write it as `internvl_chat`, the only layout that OpenVINO GenAI loads."""
        native = self.model
        chat = ChatModel(
            ChatConfig(
                llm_config=native.config.text_config.to_dict(),
                vision_config=native.config.vision_config.to_dict(),
            )
        )
        chat.vision_model = native.model.vision_tower
        chat.projector = native.model.multi_modal_projector
        chat.language_model.model = native.model.language_model
        chat.language_model.lm_head = native.lm_head
        chat.save_pretrained(folder)
        self.generation.save_pretrained(folder)
        self.tokenizer.save_pretrained(folder)
        pictures = transformers.CLIPImageProcessor(size=_TILE, crop_size=_TILE, **_COLOURS)
        pictures.save_pretrained(folder)
