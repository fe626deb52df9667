"""MiniCPM-V from transformers' Qwen2 and Idefics2's encoder, which takes pictures of any shape."""

from typing import Any

import torch
import transformers
from torch import nn
from transformers.models.idefics2.configuration_idefics2 import Idefics2VisionConfig
from transformers.models.idefics2.modeling_idefics2 import (
    Idefics2Encoder,
    Idefics2VisionTransformer,
)


class MiniConfig(transformers.Qwen2Config):
    """The language model's config, which also holds the encoder's."""

    model_type = 'minicpmv'

    def __init__(self, vision_config: Any = None, **rest: Any) -> None:
        super().__init__(**rest)
        self.vision_config = Idefics2VisionConfig(**vision_config or {})


class Encoder(Idefics2Encoder):
    """The exporter passes options that its own attention then refuses, so they stop here."""

    def forward(self, inputs_embeds: torch.Tensor, attention_mask: Any = None, **_: Any) -> Any:
        """Run the layers."""
        return super().forward(inputs_embeds, attention_mask)


class Resampler(nn.Module):
    """Learned queries that attend to the patches. The exporter knows the parts by these names."""

    def __init__(self, queries: int, width: int, vision_width: int) -> None:
        super().__init__()
        self.query = nn.Parameter(torch.zeros(queries, width))
        self.proj = nn.Parameter(torch.zeros(width, width))
        self.kv_proj = nn.Linear(vision_width, width, bias=False)
        self.attn = nn.MultiheadAttention(width, num_heads=2)
        self.ln_q = nn.LayerNorm(width)
        self.ln_kv = nn.LayerNorm(width)
        self.ln_post = nn.LayerNorm(width)

    def forward(self, grid: torch.Tensor) -> torch.Tensor:
        """Sum up a grid of patches, whose shape is rows, columns and channels."""
        values = self.ln_kv(self.kv_proj(grid))
        rows, columns, width = values.shape
        across = _waves(columns, width // 2)[None].expand(rows, -1, -1)
        down = _waves(rows, width // 2)[:, None].expand(-1, columns, -1)
        keys = values + torch.cat([across, down], dim=-1)
        found, _ = self.attn(self.ln_q(self.query), keys.flatten(0, 1), values.flatten(0, 1))
        return self.ln_post(found) @ self.proj


class MiniModel(transformers.PreTrainedModel, transformers.GenerationMixin):
    """The three parts together."""

    config_class = MiniConfig
    _supports_sdpa = True

    def __init__(self, config: MiniConfig) -> None:
        super().__init__(config)
        vision = config.vision_config
        self.llm = transformers.Qwen2ForCausalLM(config)
        self.vpm = Idefics2VisionTransformer(vision)
        self.vpm.encoder = Encoder(vision)
        self.resampler = Resampler(config.query_num, config.hidden_size, vision.hidden_size)

    def get_input_embeddings(self) -> nn.Module:
        """Return the language model's."""
        return self.llm.get_input_embeddings()

    def get_output_embeddings(self) -> nn.Module:
        """Return the language model's."""
        return self.llm.get_output_embeddings()

    def generate(
        self,
        input_ids: torch.Tensor,
        is_slot: torch.Tensor,
        views: list[torch.Tensor],
        **options: Any,
    ) -> Any:
        """Generate, with the embeddings of the views in the slots of the text."""
        embeddings = self.get_input_embeddings()(input_ids)
        embeddings[is_slot] = torch.cat([self._embedded(view) for view in views])
        mask = torch.ones_like(input_ids)
        return self.llm.generate(inputs_embeds=embeddings, attention_mask=mask, **options)

    def _embedded(self, view: torch.Tensor) -> torch.Tensor:
        embeddings = self.vpm.embeddings
        grid = embeddings.patch_embedding(view).permute(1, 2, 0)
        # Each patch takes the learned position in whose cell it starts. Idefics2 itself gives a
        # patch that starts right on an edge to the cell before.
        side = embeddings.num_patches_per_side
        rows, columns = (torch.arange(count) * side // count for count in grid.shape[:2])
        grid = grid + embeddings.position_embedding(rows[:, None] * side + columns)
        patches = self.vpm.encoder(grid.flatten(0, 1)[None]).last_hidden_state
        return self.resampler(self.vpm.post_layernorm(patches).reshape(grid.shape))


def _waves(count: int, width: int) -> torch.Tensor:
    """Return the sines and cosines that tell `count` places apart."""
    frequencies = 10000 ** -(torch.arange(width // 2) / (width // 2))
    angles = torch.outer(torch.arange(count), frequencies)
    return torch.cat([angles.sin(), angles.cos()], dim=-1)


MiniConfig.register_for_auto_class()
MiniModel.register_for_auto_class('AutoModelForCausalLM')
