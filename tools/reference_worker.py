"""Answers JSON lines with transformers. `reference.py` runs it in the torch venv."""

import json
import sys
import time

import torch
from PIL import Image
from transformers import AutoModelForImageTextToText, AutoProcessor, logging


def main(folder: str, precision: str) -> None:
    """Serve until the input ends."""
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    model = AutoModelForImageTextToText.from_pretrained(folder, dtype=getattr(torch, precision))
    side = model.config.vision_config.image_size
    # Without the size, the processor would first enlarge the picture, only to shrink it again.
    processor = AutoProcessor.from_pretrained(
        folder, do_image_splitting=False, size={'longest_edge': side}
    )
    for request in map(json.loads, sys.stdin):
        image = Image.open(request['image']).convert('RGB')
        started = time.perf_counter()
        content = [{'type': 'image'}, {'type': 'text', 'text': request['prompt']}]
        text = processor.apply_chat_template(
            [{'role': 'user', 'content': content}], add_generation_prompt=True
        )
        inputs = processor(text=text, images=[image], return_tensors='pt')
        most, count = request['tokens'], inputs['input_ids'].shape[1]
        with torch.inference_mode():
            output = model.generate(
                **inputs,
                do_sample=False,
                max_new_tokens=most,
                min_new_tokens=most * request['exact'],
            )
        ids = output[0, count:].tolist()
        reply = {'text': processor.decode(ids, skip_special_tokens=True), 'ids': ids}
        reply |= {'input_tokens': count, 'seconds': time.perf_counter() - started}
        print(json.dumps(reply), flush=True)


if __name__ == '__main__':
    main(*sys.argv[1:])
