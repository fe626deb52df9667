"""The scout's image-text encoder, on OpenVINO."""

import json
import threading
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from vlm_genai_ros.core.boxes import WHOLE_PICTURE
from vlm_genai_ros.core.errors import BackendError, InputError
from vlm_genai_ros.core.frames import Frame
from vlm_genai_ros.imaging.allocator import release_free_memory
from vlm_genai_ros.imaging.pictures import Picture
from vlm_genai_ros.models import store
from vlm_genai_ros.models.runtime import import_quietly, plain_message
from vlm_genai_ros.scout.locator import Locator, Shape
from vlm_genai_ros.scout.sighting import Sighting
from vlm_genai_ros.scout.thing_head import ThingHead
from vlm_genai_ros.settings.fields import Settings

_TEXTS_KEPT = 500
# A head, and the region that it looks in.
RegionHead = tuple[ThingHead, Sequence[float]]


class Encoder:
    """Making one is cheap, and refuses a scout that is not prepared. It loads on first use.

    A picture's embedding has a row of unit length for the whole, then one for each small window.
    A text's is one such row, and the product of the two is the text score.
    """

    def __init__(self, settings: Settings) -> None:
        self.model = settings.scout_model or store.DEFAULT_SCOUT
        self.folder = store.find_scout(settings.scout_model)
        self.threads = settings.cpu_threads
        try:
            facts = json.loads((self.folder / store.SCOUT_FACTS).read_text())
            self.size: tuple[int, int] = (facts['size'][0], facts['size'][1])
            self.fingerprint = str(facts['fingerprint'])
            # Left, top, right and bottom of each row, as shares of the picture.
            self.windows = np.array(facts['windows'], float)
        except (OSError, ValueError, LookupError, TypeError) as error:
            raise InputError(self._damaged(error)) from None
        self.locator = Locator(self.folder, self._compile)
        # What its work took when it was first computed. Only the cache adds to this.
        self.seconds = 0.0
        self._lock = threading.Lock()
        self._vision: Any = None
        self._texts: dict[str, np.ndarray] = {}

    @property
    def loaded(self) -> bool:
        """Whether the next `embed` runs at full speed."""
        return self._vision is not None

    def picture(self, frame: Frame, rotation: int) -> Picture:
        """Return the frame as the scout sees it: turned, and stretched to its size."""
        return Picture(frame.image, rotation, 0, self.size)

    def embed(self, picture: Picture) -> np.ndarray:
        """Return the picture's embedding, in float16."""
        rgb = picture.rgb
        with self._lock:
            if self._vision is None:
                self._vision = self._compile(self.folder / store.SCOUT_MODEL)
                release_free_memory()
            embedding = self._vision.infer([rgb[None]])[0][0]
        if not np.isfinite(embedding).all():
            raise BackendError(self._damaged('it gives no numbers'))
        return embedding.astype(np.float16)

    def locate(self, rgb: np.ndarray, heads: Sequence[RegionHead]) -> list[list[Sighting]]:
        """Return where each head finds its things in a picture that is `fitted`, from one pass."""
        features = self.locator.features(rgb)
        return [head.sight(features, region) for head, region in heads]

    def embed_texts(self, texts: Sequence[str]) -> np.ndarray:
        """Return a row for each text. The text tower is in memory only for new ones."""
        with self._lock:
            known = {text: self._texts[text] for text in texts if text in self._texts}
            if new := [text for text in dict.fromkeys(texts) if text not in known]:
                self._texts = dict(list(self._texts.items())[-_TEXTS_KEPT:]) | known
                self._texts |= dict(zip(new, self._encode(new), strict=True))
                release_free_memory()
            return np.array([self._texts[text] for text in texts])

    def unload(self) -> None:
        """Free the model until its next use."""
        self.locator.unload()
        with self._lock:
            self._vision = None
        release_free_memory()

    def _encode(self, texts: Sequence[str]) -> list[np.ndarray]:
        # The tokenizer and the two towers are all large, so one goes before the next comes.
        self._vision = None
        release_free_memory()
        rows = self._token_rows(texts)
        release_free_memory()
        tower = self._compile(self.folder / store.SCOUT_TEXT_MODEL)
        return [tower.infer([tokens[None]])[0].ravel() for tokens in rows]

    def _token_rows(self, texts: Sequence[str]) -> list[np.ndarray]:
        tokenizers = import_quietly('tokenizers')
        safetensors = import_quietly('safetensors')
        try:
            tokenizer = tokenizers.Tokenizer.from_file(str(self.folder / store.SCOUT_TOKENIZER))
            file = safetensors.safe_open(self.folder / store.SCOUT_TOKENS, 'numpy')
        except Exception as error:
            raise BackendError(self._damaged(error)) from None
        table = file.get_slice('tokens')
        # SigLIP 2 was trained on lower case.
        ids = (tokenizer.encode(text.strip().lower()).ids for text in texts)
        return [np.concatenate([table[i : i + 1] for i in each], dtype=np.float32) for each in ids]

    def _compile(self, path: Path, shape: Shape = None) -> Any:
        # The heads' products are small. On several threads, they mostly wait for each other.
        import_quietly('threadpoolctl').threadpool_limits(1, 'blas')
        # Pinned threads would queue behind the large model's, which are pinned to the same cores.
        properties = {'INFERENCE_NUM_THREADS': self.threads, 'ENABLE_CPU_PINNING': False}
        core = import_quietly('openvino').Core()
        try:
            model = core.read_model(path)
            if shape:
                model.reshape(list(shape))
            compiled = core.compile_model(model, 'CPU', properties)
        except RuntimeError as error:
            raise BackendError(self._damaged(plain_message(error))) from None
        return compiled.create_infer_request()

    def _damaged(self, cause: object) -> str:
        return (
            f'The scout in {self.folder} is damaged ({cause}). Delete that folder, and run: '
            'vlm-genai prepare scout'
        )


def rows_in(windows: np.ndarray, region: Sequence[float]) -> np.ndarray:
    """Return the small windows that are centred in a region, or else the nearest one."""
    left, top, right, bottom = region or WHOLE_PICTURE
    x, y = (windows[1:, :2] + windows[1:, 2:]).T / 2
    inside = np.flatnonzero((left <= x) & (x <= right) & (top <= y) & (y <= bottom))
    nearest = np.hypot(x - (left + right) / 2, y - (top + bottom) / 2).argmin()
    return 1 + (inside if inside.size else np.array([nearest]))


def view_of(embeddings: np.ndarray, windows: np.ndarray, region: Sequence[float]) -> np.ndarray:
    """Return embeddings as a check sees them: its region as a whole, then the windows in it."""
    if not region:
        return embeddings.astype(np.float32, copy=False)
    parts = embeddings[..., rows_in(windows, region), :].astype(np.float32)
    whole = parts.mean(-2, keepdims=True)
    return np.concatenate([whole / np.linalg.norm(whole, axis=-1, keepdims=True), parts], -2)


def text_score(view: np.ndarray, text: np.ndarray) -> np.ndarray:
    """Return how well the best window fits the text. It ranks frames, and is never a verdict."""
    return (view.astype(np.float32, copy=False) @ text).max(-1)
