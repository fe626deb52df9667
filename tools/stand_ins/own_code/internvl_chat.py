"""transformers' InternVL, with its parts under the names that the exporter looks for."""

from types import SimpleNamespace
from typing import Any

import torch
import transformers
from transformers.models.internvl.modeling_internvl import InternVLMultiModalProjector


class ChatConfig(transformers.PretrainedConfig):
    """The configs of the two halves."""

    model_type = 'internvl_chat'

    def __init__(self, llm_config: Any = None, vision_config: Any = None, **rest: Any) -> None:
        super().__init__(**rest | {'tie_word_embeddings': False})
        self.llm_config = transformers.Qwen2Config(**llm_config or {})
        self.vision_config = transformers.InternVLVisionConfig(**vision_config or {})


class ChatModel(transformers.PreTrainedModel, transformers.GenerationMixin):
    """Only its parts are ever run."""

    config_class = ChatConfig
    _supports_sdpa = True

    def __init__(self, config: ChatConfig) -> None:
        super().__init__(config)
        native = transformers.InternVLConfig(config.vision_config, config.llm_config)
        self.vision_model = transformers.InternVLVisionModel(config.vision_config)
        self.projector = InternVLMultiModalProjector(native)
        self.language_model = transformers.Qwen2ForCausalLM(config.llm_config)
        # The exporter reads this before it traces the encoder.
        first = SimpleNamespace(attn=SimpleNamespace(use_flash_attn=False))
        self.vision_model.encoder.layers = [first]

    def extract_feature(self, pixel_values: torch.Tensor) -> torch.Tensor:
        """Return one embedding for each square of four patches."""
        patches = self.vision_model(pixel_values).last_hidden_state[:, 1:]
        width = patches.shape[-1]
        half = self.vision_model.embeddings.patch_embeddings.patch_shape[0] // 2
        squares = patches.reshape(-1, half, 2, half, 2, width).transpose(2, 3)
        return self.projector(squares.reshape(-1, half * half, 4 * width))


ChatConfig.register_for_auto_class()
ChatModel.register_for_auto_class('AutoModelForCausalLM')
