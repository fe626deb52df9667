"""`make parity`: the unquantized conversion, in a bare pipeline, says what transformers says."""

import sys
import tempfile
from contextlib import closing
from pathlib import Path
from typing import Any

from tools.reference import Reference
from vlm_genai_ros.imaging.pictures import resize
from vlm_genai_ros.models.prepare import prepare
from vlm_genai_ros.models.runtime import import_quietly
from vlm_genai_ros.settings.fields import DEFAULT_MODEL
from vlm_genai_ros.sources import load_image
from vlm_genai_ros.sources.samples import PHOTOS, sample_path

PROMPT, TOKENS = 'Describe the picture.', 32
# The CPU plugin otherwise computes in 16 bits where it can, and keeps its cache in 8.
EXACT = {'INFERENCE_PRECISION_HINT': 'f32', 'KV_CACHE_PRECISION': 'f32'}


def main(model: str = DEFAULT_MODEL) -> int:
    """Compare the token ids for each sample photo."""
    genai, ov = import_quietly('openvino_genai'), import_quietly('openvino')
    ids: list[int] = []

    class Collector(genai.StreamerBase):
        def write(self, tokens: Any) -> Any:
            ids.extend(tokens if isinstance(tokens, list) else [tokens])
            return genai.StreamingStatus.RUNNING

        def end(self) -> None:
            pass

    different = 0
    with (
        tempfile.TemporaryDirectory() as scratch,
        closing(Reference(model, Path(scratch))) as theirs,
    ):
        folder = prepare(model, Path(scratch, 'model'), 'fp32', report=print)
        ours = genai.VLMPipeline(str(folder), 'CPU', **EXACT)
        for name in PHOTOS:
            rgb = resize(load_image(sample_path(name)), (512, 512))
            expected = theirs.generate(rgb, PROMPT, TOKENS, exact=False)
            ids.clear()
            ours.generate(
                PROMPT, images=[ov.Tensor(rgb)], max_new_tokens=TOKENS, streamer=Collector()
            )
            same = ids == expected['ids']
            different += not same
            verdict = (
                f'the same {len(ids)} tokens' if same else f'DIFFERENT: {ids} {expected["ids"]}'
            )
            print(f'{name}: {verdict}: {expected["text"].strip()!r}')
    return int(different > 0)


if __name__ == '__main__':
    sys.exit(main(*sys.argv[1:]))
