"""Saves what the model was given, for `--dump-inputs`."""

from contextlib import suppress
from pathlib import Path

from PIL import Image

from vlm_genai_ros.answering.prompt import present
from vlm_genai_ros.core.errors import FrameError, InputError
from vlm_genai_ros.evaluation.replay import Answered
from vlm_genai_ros.settings.fields import HTTP


def dump_inputs(folder: Path, answered: Answered) -> None:
    """Write the chunk's pictures and texts. A reused answer has none."""
    if not answered.requests:
        return
    first, record = answered.requests[0], answered.record
    stem = '-'.join(filter(None, (record.camera, f'{record.sequence:06d}')))
    texts = [f'System: {first.settings.system_prompt}'] if first.settings.system_prompt else []
    presented_as = record.presented_as or 'images'
    # The record already says what is wrong with a frame or prompt that cannot be written.
    with suppress(FrameError, InputError):
        for index, picture in enumerate(first.pictures):
            if record.backend == HTTP:
                (folder / f'{stem}-{index:03d}.jpg').write_bytes(picture.jpeg)
            else:
                Image.fromarray(picture.rgb).save(folder / f'{stem}-{index:03d}.png')
        mark = '<video>' if presented_as == 'video' else '<image>'
        for prompt in dict.fromkeys(request.prompt for request in answered.requests):
            _, parts = present(prompt, first.times, presented_as != 'images', mark == '<video>')
            texts.append(''.join(part if isinstance(part, str) else mark for part in parts))
    (folder / f'{stem}.txt').write_text('\n\n'.join(texts) + '\n', encoding='utf-8')
