"""Saves what the model was given, for `--dump-inputs`."""

import io
import re
from contextlib import suppress
from pathlib import Path

from PIL import Image

from vlm_genai_ros.core.errors import FrameError, InputError
from vlm_genai_ros.offline.outputs.files import IsInput
from vlm_genai_ros.offline.outputs.folder import OutputFolder
from vlm_genai_ros.offline.replay.driver import Answered
from vlm_genai_ros.pipeline.answering.prompt import present
from vlm_genai_ros.settings.fields import HTTP

_NAME = re.compile(r'(?:\w+-)?\d{6}(?:\.txt|-\d{3}\.(?:jpg|png))')


def dump_folder(path: str | Path, is_input: IsInput) -> OutputFolder:
    """Return the folder for a dump, or refuse one in which it could replace a stranger's file."""
    folder = OutputFolder(path, 'replay', is_input)
    dumped = [file.name for file in folder.path.glob('*') if _NAME.fullmatch(file.name)]
    folder.claim([*dumped, '000001-000.png'])
    return folder


def dump_inputs(folder: OutputFolder, answered: Answered) -> None:
    """Write the chunk's pictures and texts. A reused answer has none."""
    if not answered.requests:
        return
    first = answered.requests[0]
    record = answered.record
    stem = '-'.join(filter(None, (record.camera, f'{record.sequence:06d}')))
    texts = [f'System: {first.settings.system_prompt}'] if first.settings.system_prompt else []
    presented_as = record.presented_as or 'images'
    files = {}
    # The record already says what is wrong with a frame or prompt that cannot be written.
    with suppress(FrameError, InputError):
        for index, picture in enumerate(first.pictures):
            if record.backend == HTTP:
                files[f'{stem}-{index:03d}.jpg'] = picture.jpeg
            else:
                Image.fromarray(picture.rgb).save(png := io.BytesIO(), 'png')
                files[f'{stem}-{index:03d}.png'] = png.getvalue()
        mark = '<video>' if presented_as == 'video' else '<image>'
        for prompt in dict.fromkeys(request.prompt for request in answered.requests):
            _, parts = present(prompt, first.times, presented_as != 'images', mark == '<video>')
            texts.append(''.join(part if isinstance(part, str) else mark for part in parts))
    files[f'{stem}.txt'] = ('\n\n'.join(texts) + '\n').encode(errors='replace')
    for name, data in files.items():
        folder.write(name, data)
