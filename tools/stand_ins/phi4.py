"""Phi-4-multimodal. transformers' own class answers, and is saved in the makers' layout."""

from pathlib import Path
from typing import Any

import numpy as np
import transformers
from PIL import Image

from tools.stand_ins.own_code.phi4mm import MakersConfig, MakersModel
from tools.stand_ins.stand_in import VISION, VISION_WIDTH, StandIn, text_sizes
from tools.stand_ins.vocabulary import make_tokenizer

_TOKENS = {'image_token': '<|image|>', 'audio_token': '<|audio|>'}
# The exporter converts the ears too, though OpenVINO GenAI never runs them.
_AUDIO = {
    'hidden_size': VISION_WIDTH,
    'intermediate_size': VISION_WIDTH,
    'num_blocks': 1,
    'num_attention_heads': 2,
    'ext_pw_out_channel': VISION_WIDTH,
    'depthwise_seperable_out_channel': VISION_WIDTH,
    'nemo_conv_channels': VISION_WIDTH,
}


class Phi4(StandIn):
    """It pads a picture to whole tiles of 448 pixels, a size that is fixed in OpenVINO GenAI."""

    image_tag = _TOKENS['image_token']

    def __init__(self) -> None:
        tokenizer = make_tokenizer(named=_TOKENS, kind=transformers.GPT2TokenizerFast)
        self._sizes = text_sizes(tokenizer) | {
            'vision_config': VISION | {'image_token_id': tokenizer.image_token_id},
            'audio_config': _AUDIO | {'audio_token_id': tokenizer.audio_token_id},
        }
        processor = transformers.Phi4MultimodalProcessor(
            transformers.Phi4MultimodalImageProcessorFast(),
            transformers.Phi4MultimodalFeatureExtractor(),
            tokenizer,
        )
        config = transformers.Phi4MultimodalConfig(**self._sizes)
        model = transformers.Phi4MultimodalForCausalLM(config)
        # With SDPA, this transformers hides later patches from earlier ones in a picture that
        # needs no padding, as if they were text.
        encoder = model.model.embed_tokens_extend.image_embed.img_processor
        encoder.config._attn_implementation = 'eager'
        super().__init__(model, tokenizer, processor)

    def inputs(self, text: str, images: list[np.ndarray]) -> Any:
        """Its processor takes no arrays."""
        return super().inputs(text, [Image.fromarray(rgb) for rgb in images])

    def save(self, folder: Path) -> None:
        """Write it as `phi4mm`, the only layout that OpenVINO GenAI loads."""
        makers = MakersModel(MakersConfig(**self._sizes))
        makers.load_state_dict(self.model.state_dict(), strict=False)
        makers.generation_config = self.generation
        makers.save_pretrained(folder)
        self.tokenizer.save_pretrained(folder)
        self.processor.image_processor.save_pretrained(folder)
