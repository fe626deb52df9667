"""Qwen2.5-VL, Qwen3-VL and Qwen3.5."""

from pathlib import Path
from typing import Any

import transformers

from tools.stand_ins.stand_in import VISION_WIDTH, WIDTH, StandIn, text_sizes
from tools.stand_ins.vocabulary import make_tokenizer

_TOKENS = {
    'image_token': '<|image_pad|>',
    'video_token': '<|video_pad|>',
    'vision_start_token': '<|vision_start|>',
    'vision_end_token': '<|vision_end|>',
}
_VISION = {
    'depth': 2,
    'hidden_size': VISION_WIDTH,
    'intermediate_size': 2 * VISION_WIDTH,
    'num_heads': 2,
    'out_hidden_size': WIDTH,
}
# The fewest and the most pixels of a picture.
_SIZE = {'shortest_edge': 64 * 64, 'longest_edge': 1024 * 1024}
_HEAD = 32


class _Qwen(StandIn):
    image_tag = '<|vision_start|><|image_pad|><|vision_end|>'

    def save(self, folder: Path) -> None:
        """Write the video processor's own file, too."""
        super().save(folder)
        self.processor.video_processor.save_pretrained(folder)


class Qwen25(_Qwen):
    """It reads a clip's rate from the positions of its tokens."""

    clip_tag = '<|vision_start|><|video_pad|><|vision_end|>'

    def __init__(self) -> None:
        tokenizer = make_tokenizer(named=_TOKENS)
        config = transformers.Qwen2_5_VLConfig(
            text_config=text_sizes(tokenizer) | _rope([4, 6, 6]),
            vision_config=_VISION | {'fullatt_block_indexes': [1], 'tokens_per_second': 2},
            **_token_ids(tokenizer),
        )
        processor = transformers.Qwen2_5_VLProcessor(
            image_processor=transformers.Qwen2VLImageProcessor(size=dict(_SIZE)),
            video_processor=transformers.Qwen2VLVideoProcessor(size=dict(_SIZE)),
            tokenizer=tokenizer,
        )
        model = transformers.Qwen2_5_VLForConditionalGeneration(config)
        super().__init__(model, tokenizer, processor)


class Qwen3(_Qwen):
    """It reads a clip's times from text before each pair of frames."""

    # The processor puts vision tokens around each pair of frames. It would keep a further pair
    # around the whole clip, which OpenVINO GenAI does not write.
    clip_tag = '<|video_pad|>'

    def __init__(self) -> None:
        tokenizer = make_tokenizer(named=_TOKENS)
        pixels = {'patch_size': 16, 'image_mean': [0.5] * 3, 'image_std': [0.5] * 3}
        processor = transformers.Qwen3VLProcessor(
            image_processor=transformers.Qwen2VLImageProcessor(size=dict(_SIZE), **pixels),
            video_processor=transformers.Qwen3VLVideoProcessor(size=dict(_SIZE), **pixels),
            tokenizer=tokenizer,
        )
        super().__init__(self._model(tokenizer), tokenizer, processor)

    def _model(self, tokenizer: Any) -> Any:
        rope = _rope([6, 5, 5], mrope_interleaved=True)
        vision = {'num_position_embeddings': 64, 'deepstack_visual_indexes': [0]}
        config = transformers.Qwen3VLConfig(
            text_config=text_sizes(tokenizer) | rope | {'head_dim': _HEAD},
            vision_config=_VISION | vision,
            **_token_ids(tokenizer),
        )
        return transformers.Qwen3VLForConditionalGeneration(config)


class Qwen35(Qwen3):
    """Its first layer has linear attention, with a state in place of a cache."""

    def _model(self, tokenizer: Any) -> Any:
        rope = _rope([3, 3, 2], mrope_interleaved=True, partial_rotary_factor=0.5)
        layers = {
            'head_dim': _HEAD,
            'layer_types': ['linear_attention', 'full_attention'],
            'linear_key_head_dim': _HEAD,
            'linear_value_head_dim': _HEAD,
            'linear_num_key_heads': 2,
            'linear_num_value_heads': 2,
        }
        config = transformers.Qwen3_5Config(
            text_config=text_sizes(tokenizer) | rope | layers,
            vision_config=_VISION | {'num_position_embeddings': 64},
            **_token_ids(tokenizer),
        )
        return transformers.Qwen3_5ForConditionalGeneration(config)


def _rope(sections: list[int], **more: object) -> dict[str, Any]:
    """Share a head's frequencies out among time, height and width."""
    rope = {'rope_type': 'default', 'rope_theta': 10000.0, 'mrope_section': sections}
    return {'rope_parameters': rope | more}


def _token_ids(tokenizer: Any) -> dict[str, int]:
    return {f'{name}_id': tokenizer.convert_tokens_to_ids(text) for name, text in _TOKENS.items()}
