"""Builds a random-weight model of the type llava_next_video, which takes real clips."""

import json
from types import SimpleNamespace

import numpy as np

from vlm_genai_ros.models.runtime import import_quietly

WIDTH, SIDE, PATCH = 32, 32, 8
TOKENS_A_FRAME = (SIDE // PATCH) ** 2 // 4


def build(folder):
    ov, ops = import_quietly('openvino'), import_quietly('openvino.opset13')
    from vlm_genai_ros.models.layers import Layers, floats, ints, named_input, named_output
    from vlm_genai_ros.models.llama import build_language_model, build_text_embeddings

    random = np.random.default_rng(0)

    def weights(*shape):
        return random.normal(0, 0.3, shape).astype(np.float32)

    def save(name, model):
        ov.save_model(model, folder / f'openvino_{name}.xml')

    def save_step(name, source, result):
        save(name, ov.Model([named_output('last_hidden_state', result)], [source]))

    vocabulary = _save_tokenizer(save)
    pixels = named_input('pixel_values', [-1, 3, SIDE, SIDE], np.float32)
    kernel = floats(weights(WIDTH, 3, PATCH, PATCH))
    patches = ops.convolution(pixels, kernel, [PATCH] * 2, [0, 0], [0, 0], [1, 1])
    patches = ops.transpose(ops.reshape(patches, ints(0, WIDTH, -1), True), ints(0, 2, 1))
    save_step('vision_embeddings_model', pixels, patches)
    features = named_input('image_features', [-1, -1, WIDTH], np.float32)
    pooled = ops.reduce_mean(ops.reshape(features, ints(0, -1, 4, WIDTH), True), ints(2))
    save_step('vision_resampler_model', features, pooled)
    features = named_input('image_features', [-1, -1, WIDTH], np.float32)
    projected = ops.matmul(features, floats(weights(WIDTH, WIDTH)), False, False)
    save_step('multi_modal_projector_model', features, projected)

    layer = 'model.text_model.layers.0'
    matrices = [f'self_attn.{p}_proj' for p in 'qkvo'] + [
        f'mlp.{p}_proj' for p in ('gate', 'up', 'down')
    ]
    checkpoint = {f'{layer}.{name}.weight': weights(WIDTH, WIDTH) for name in matrices}
    for name in (
        f'{layer}.input_layernorm',
        f'{layer}.post_attention_layernorm',
        'model.text_model.norm',
    ):
        checkpoint[f'{name}.weight'] = np.ones(WIDTH, np.float32)
    checkpoint['lm_head.weight'] = weights(vocabulary, WIDTH)
    text = SimpleNamespace(
        hidden_size=WIDTH,
        num_attention_heads=2,
        num_key_value_heads=2,
        num_hidden_layers=1,
        rms_norm_eps=1e-5,
        rope_theta=1e4,
        max_position_embeddings=1024,
    )
    layers = Layers(checkpoint, 'fp32')
    save('language_model', build_language_model(layers, layers, text))
    save('text_embeddings_model', build_text_embeddings(weights(vocabulary, WIDTH), 'fp32'))
    files = {
        'config': {
            'model_type': 'llava_next_video',
            'vision_config': {'patch_size': PATCH},
            'image_newline': [0.0] * WIDTH,
        },
        'preprocessor_config': {
            'crop_size': {'height': SIDE, 'width': SIDE},
            'size': {'shortest_edge': SIDE},
            'image_grid_pinpoints': [[SIDE, 2 * SIDE], [2 * SIDE, SIDE]],
        },
        'generation_config': {'eos_token_id': 0},
    }
    for name, content in files.items():
        (folder / f'{name}.json').write_text(json.dumps(content))
    return folder


def _save_tokenizer(save):
    from tokenizers import Tokenizer, decoders, models, pre_tokenizers
    from transformers import PreTrainedTokenizerFast

    symbols = ['</s>', *sorted(pre_tokenizers.ByteLevel.alphabet()), 'ab']
    core = Tokenizer(models.BPE({symbol: i for i, symbol in enumerate(symbols)}, [('a', 'b')]))
    core.pre_tokenizer, core.decoder = pre_tokenizers.ByteLevel(False), decoders.ByteLevel()
    core.add_special_tokens(['</s>', '<image>', '<video>'])
    tokenizer = PreTrainedTokenizerFast(tokenizer_object=core, eos_token='</s>', pad_token='</s>')
    tokenizer.chat_template = "{% for m in messages %}{{ m['content'] }}{% endfor %}:"
    convert = import_quietly('openvino_tokenizers').convert_tokenizer
    encoder, decoder = convert(tokenizer, with_detokenizer=True)
    save('tokenizer', encoder)
    save('detokenizer', decoder)
    return len(tokenizer)
