"""What the stand-ins of all families have in common."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from transformers import GenerationConfig

from tools.stand_ins.weights import LETTERS, VERDICTS, randomize

WIDTH = 64
VISION_WIDTH = 32
# The sizes of a vision encoder, under the names that most families use.
VISION = {
    'hidden_size': VISION_WIDTH,
    'intermediate_size': 2 * VISION_WIDTH,
    'num_hidden_layers': 2,
    'num_attention_heads': 2,
    'patch_size': 14,
}


def text_sizes(tokenizer: Any) -> dict[str, Any]:
    """Return the arguments that the configs of all language models take."""
    return {
        'vocab_size': len(tokenizer),
        'hidden_size': WIDTH,
        'intermediate_size': 2 * WIDTH,
        'num_hidden_layers': 2,
        'num_attention_heads': 2,
        'num_key_value_heads': 1,
        'max_position_embeddings': 8192,
        'tie_word_embeddings': False,
        'bos_token_id': tokenizer.bos_token_id,
        'eos_token_id': tokenizer.eos_token_id,
        'pad_token_id': tokenizer.pad_token_id,
    }


class StandIn:
    """A model and its processor."""

    # What the family's own chat template writes for a picture, and for a clip.
    image_tag = ''
    clip_tag = ''
    # What the model multiplies its embeddings by.
    embedding_scale = 1.0

    def __init__(self, model: Any, tokenizer: Any, processor: Any) -> None:
        self.model = model.eval()
        self.tokenizer = tokenizer
        self.processor = processor
        randomize(model, tokenizer, self.embedding_scale)
        # Most real models sample by default, which the node must not.
        self.generation = GenerationConfig(
            do_sample=True,
            bos_token_id=tokenizer.bos_token_id,
            eos_token_id=tokenizer.eos_token_id,
            pad_token_id=tokenizer.pad_token_id,
        )
        model.generation_config = self.generation

    def save(self, folder: Path) -> None:
        """Write it as its family is laid out on the hub."""
        self.model.save_pretrained(folder)
        self.processor.save_pretrained(folder)
        self.processor.image_processor.save_pretrained(folder)

    def answer(
        self,
        parts: Sequence[str | int],
        frames: Sequence[np.ndarray],
        fps: float = 0,
        system: str = '',
        tokens: int = 1,
    ) -> dict[str, Any]:
        """Answer greedily. A number in `parts` is a frame, or with `fps`, the clip of them all."""
        tag = self.clip_tag if fps else self.image_tag
        content = ''.join(part if isinstance(part, str) else tag for part in parts)
        messages = [{'role': 'system', 'content': system}] if system else []
        messages.append({'role': 'user', 'content': content})
        text = self.tokenizer.apply_chat_template(messages, tokenize=False)
        if fps:
            inputs = self.clip_inputs(text, frames, fps)
        else:
            inputs = self.inputs(text, [frames[part] for part in parts if isinstance(part, int)])
        output = self.model.generate(
            **inputs,
            max_new_tokens=tokens,
            do_sample=False,
            output_logits=True,
            return_dict_in_generate=True,
        )
        steps = torch.cat(output.logits).log_softmax(-1)
        best = steps.max(-1)
        ids = self.tokenizer.convert_tokens_to_ids
        return {
            'text': self.tokenizer.decode(best.indices, skip_special_tokens=True),
            'confidence': best.values.mean().exp().item(),
            'first': {token: steps[0, ids(token)].item() for token in (*VERDICTS, *LETTERS)},
            'input_tokens': inputs['input_ids'].shape[1],
        }

    def inputs(self, text: str, images: list[np.ndarray]) -> Any:
        """Return the arguments of `generate` for pictures."""
        return self.processor(
            text=text, images=images, add_special_tokens=False, return_tensors='pt'
        )

    def clip_inputs(self, text: str, frames: Sequence[np.ndarray], fps: float) -> Any:
        """Return the arguments of `generate` for a clip, of which no frame is left out."""
        metadata = {
            'fps': fps,
            'total_num_frames': len(frames),
            'frames_indices': list(range(len(frames))),
        }
        return self.processor(
            text=text,
            videos=[np.stack(frames)],
            video_metadata=[metadata],
            do_sample_frames=False,
            return_tensors='pt',
        )
