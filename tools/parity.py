"""`make parity`: the converted model and the converted scout say what transformers says."""

import subprocess
import sys
import tempfile
from contextlib import closing
from pathlib import Path
from typing import Any

import numpy as np

from tools.reference import TORCH_BIN, Reference, torch_environment
from vlm_genai_ros.core.frames import Frame
from vlm_genai_ros.imaging.pictures import from_rgb, resize
from vlm_genai_ros.models.prepare import download_checkpoint, prepare
from vlm_genai_ros.models.runtime import import_quietly
from vlm_genai_ros.models.store import DEFAULT_SCOUT, LOCATOR, LOCATOR_LAYERS
from vlm_genai_ros.scout.encoder import Encoder
from vlm_genai_ros.scout.locator import fitted
from vlm_genai_ros.settings.fields import DEFAULT_MODEL, Settings
from vlm_genai_ros.sources import load_image
from vlm_genai_ros.sources.samples import PHOTOS, sample_path

PROMPT, TOKENS = 'Describe the picture.', 32
# The CPU plugin otherwise computes in 16 bits where it can, and keeps its cache in 8.
EXACT = {'INFERENCE_PRECISION_HINT': 'f32', 'KV_CACHE_PRECISION': 'f32'}
TEXTS = ('Is there a cat?', 'a fire extinguisher', 'Steht die T\u00fcr offen?')
LEAST_COSINE = {'fp32': 0.999, 'int8': 0.99}


def main(model: str = DEFAULT_MODEL) -> int:
    """Compare both, or only the scout if that is named."""
    return scout() if model == 'scout' else language_model(model) | scout()


def scout() -> int:
    """Compare the embeddings of the sample photos and some texts, by their cosine."""
    photos = np.array([resize(load_image(sample_path(name)), (224, 224)) for name in PHOTOS])
    worse = 0
    with tempfile.TemporaryDirectory() as scratch:
        np.save(Path(scratch, 'photos.npy'), photos)
        _reference('scout', DEFAULT_SCOUT, scratch, *TEXTS)
        wide = np.array([fitted(resize(rgb, (640, 360))) for rgb in photos])
        np.save(Path(scratch, 'fitted.npy'), wide)
        _reference('locator', LOCATOR, scratch, *map(str, LOCATOR_LAYERS))
        patches = np.load(Path(scratch, 'features.npy'))
        theirs = np.load(Path(scratch, 'embeddings.npy'))
        for weights, least in LEAST_COSINE.items():
            folder = prepare('scout', Path(scratch, weights), weights, (224, 224))
            encoder = Encoder(Settings(scout_model=str(folder)))
            pictures = (encoder.picture(Frame(from_rgb(rgb), 0), 0) for rgb in photos)
            ours = [*(encoder.embed(p)[0] for p in pictures), *encoder.embed_texts(TEXTS)]
            cosines = (np.array(ours) * theirs).sum(1)
            worse += cosines.min() < least
            print(
                f'scout, {weights}: least cosine {cosines[: len(photos)].min():.5f} for pictures, '
                f'{cosines[len(photos) :].min():.5f} for texts; {least} passes'
            )
            own = np.array([encoder.locator.features(rgb) for rgb in wide]).reshape(patches.shape)
            # Each layer's part has unit length.
            cosine = ((own * patches).sum(-1) / len(LOCATOR_LAYERS)).mean(-1).min()
            worse += cosine < least
            print(f"locator, {weights}: least mean cosine of a picture's patches {cosine:.5f}")
    return int(worse > 0)


def _reference(name: str, model: str, *arguments: str) -> None:
    worker = Path(__file__).with_name(f'reference_{name}.py')
    command = [TORCH_BIN / 'python', worker, download_checkpoint(model), *arguments]
    subprocess.run(command, env=torch_environment(), check=True)


def language_model(model: str) -> int:
    """Compare the token ids for each sample photo, unquantized and in a bare pipeline."""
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
