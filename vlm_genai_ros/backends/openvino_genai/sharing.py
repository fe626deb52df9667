"""What the calls to a model may share, by its `model_type`.

A family is listed only where `test/families` shows that its shared answers equal fresh ones. A
wrong entry raises no error: it gives other probabilities.
"""

# A picture's pass through the vision encoder. A prepared SmolVLM has the type llava. For Qwen3-VL,
# the pipeline adds position embeddings to the kept encoding in place, at every call.
ENCODINGS = frozenset({'gemma3', 'internvl_chat', 'llava', 'minicpmv', 'phi4mm', 'qwen2_5_vl'})
# The language model's work on the start of a prompt, pictures included. Qwen3.5 gives another
# answer each time with it.
PREFIXES = frozenset(
    {'gemma3', 'internvl_chat', 'llava', 'minicpmv', 'phi4mm', 'qwen2_5_vl', 'qwen3_vl'}
)
