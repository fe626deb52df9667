"""transformers' Phi-4-multimodal, with its parts under the names that the exporter looks for."""

from typing import Any

import torch
import transformers


class MakersConfig(transformers.Phi4MultimodalConfig):
    """It repeats some sizes where the makers' config has them."""

    model_type = 'phi4mm'

    def __init__(self, **sizes: Any) -> None:
        super().__init__(**sizes)
        audio = {
            'time_reduction': self.audio_config.time_reduction,
            'input_size': self.audio_config.input_size,
            'attention_dim': self.audio_config.hidden_size,
        }
        self.audio_processor = {'config': audio}
        # The exporter fills this in, and reads it back when it compresses the weights.
        self.img_processor = sizes.get('img_processor')


class _SoundInput(torch.nn.Module):
    """The exporter feeds the audio encoder's first step by the name of its argument."""

    def forward(self, input_: torch.Tensor) -> torch.Tensor:
        return input_ * 2


class MakersModel(transformers.Phi4MultimodalForCausalLM):
    """The same weights and the same layers for text and pictures."""

    config_class = MakersConfig

    def __init__(self, config: MakersConfig) -> None:
        super().__init__(config)
        extension = self.model.embed_tokens_extend
        extension.audio_embed.encoder.encoder_embedding = _SoundInput()
        pictures = extension.image_embed
        pictures.hd_transform_order = 'sub_glb'
        # As properties, since loading the weights replaces the tensors.
        kind = type(pictures)
        kind.glb_GN = property(lambda own: own.global_img_feature_extensor)
        kind.sub_GN = property(lambda own: own.sub_img_feature_extensor)


MakersConfig.register_for_auto_class()
MakersModel.register_for_auto_class('AutoModelForCausalLM')
