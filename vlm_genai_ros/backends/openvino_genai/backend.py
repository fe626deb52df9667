"""The local backend: OpenVINO GenAI's `VLMPipeline`."""

import json
import logging
import threading
import warnings
from collections import OrderedDict
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np

from vlm_genai_ros.backends.openvino_genai import clips, sharing
from vlm_genai_ros.backends.openvino_genai.config import fill_generation, pipeline_properties
from vlm_genai_ros.backends.openvino_genai.inputs import tagged_text, vision_inputs
from vlm_genai_ros.backends.openvino_genai.results import read_results
from vlm_genai_ros.backends.openvino_genai.template import Template, examine
from vlm_genai_ros.core.errors import BackendError, CancelledError, InputError
from vlm_genai_ros.core.log import ThrottledLog
from vlm_genai_ros.imaging.allocator import release_free_memory
from vlm_genai_ros.imaging.pictures import Picture, from_rgb
from vlm_genai_ros.models.runtime import check_device, import_quietly, plain_message
from vlm_genai_ros.models.store import find_model, measured_threshold
from vlm_genai_ros.pipeline.answering.backend import EVEN, Reply, Request
from vlm_genai_ros.pipeline.answering.prompt import THINKING_ENDS, present
from vlm_genai_ros.settings.fields import DEFAULT_MODEL, LOCAL, Settings

_log = logging.getLogger(__name__)
# Beams beyond one for each answer, since other spellings of the likeliest answer take some.
_SPARE_BEAMS = 2
_CALLS_BETWEEN_RESETS = 100
# With a shorter prompt, the AVX2 kernels lay the weights out a second time, which may go unused.
_WARM_UP = 'Describe the scene in one short sentence.'


class OpenVinoBackend:
    """One pipeline, which takes one call at a time."""

    name = LOCAL
    verdict_tokens = 1

    def __init__(self, settings: Settings) -> None:
        self.model = settings.model_path or DEFAULT_MODEL
        self._settings = settings
        self._folder = find_model(settings.model_path)
        self.threshold = measured_threshold(self._folder) or EVEN
        self._type = _read_json(self._folder / 'config.json').get('model_type', '')
        self.identity = self._identity()
        self._crop = _read_json(self._folder / 'preprocessor_config.json').get('crop_size')
        self._pipeline: Any = None
        self._template = Template()
        self._on_npu = 'NPU' in settings.device.upper()
        self._takes_clips = True
        self._calls = 0
        self._warnings = ThrottledLog(_log)
        # The pipeline keeps a picture's embedding for as long as some history holds the picture.
        self._histories: OrderedDict[tuple[bytes, ...], Any] = OrderedDict()

    def load(self) -> None:
        """Compile the model and run it once, since the first call is several times slower."""
        device = self._settings.device.upper()
        check_device(device)
        try:
            self._pipeline = self._compiled(device)
            self._template = examine(self._pipeline)
        except RuntimeError as error:
            text = f'{self._folder} on {device}: {plain_message(error)}'
            if self._settings.scheduler_config:
                text += ' Try an empty scheduler_config: an Arm CPU without SVE takes none.'
            raise BackendError(text) from None
        grey = from_rgb(np.full((224, 224, 3), 128, np.uint8))
        picture = Picture(grey, 0, 0, self.input_size(Settings()))
        generation = {'max_new_tokens': 2, 'min_new_tokens': 2}
        request = Request([picture], [0.0], _WARM_UP, generation, Settings())
        self.generate(request, threading.Event())
        release_free_memory()

    def input_size(self, settings: Settings) -> tuple[int, int] | None:
        """Return the crop size of a model that would cut the sides off any other shape."""
        clip = settings.vision_mode == 'video' and self._type == 'llava_next_video'
        if isinstance(self._crop, dict) and (self._type == 'llava' or clip):
            return self._crop['width'], self._crop['height']
        return None

    def concurrency(self, settings: Settings) -> int:
        """Return 1: the pipeline is not thread-safe."""
        return 1

    def pause(self) -> float:
        """Return 0: a local model needs no rest."""
        return 0.0

    def generate(self, request: Request, cancel: threading.Event) -> Reply:
        """Answer. Cancelling acts between tokens, so a vision pass runs to its end."""
        video = request.settings.vision_mode == 'video'
        obstacle = self._against_a_clip(request)
        presented_as, parts = present(request.prompt, request.times, video, not obstacle)
        if presented_as == 'timed_images' and obstacle:
            self._warnings.once(f'{self.model} {obstacle}, so it gets frames with their times.')
        as_clip = presented_as == 'video'
        try:
            reply = self._run(request, tagged_text(parts, as_clip), presented_as, cancel)
        except RuntimeError as error:
            if as_clip and "Video preprocessing isn't implemented" in str(error):
                self._takes_clips = False
                return self.generate(request, cancel)
            raise BackendError(f'The model failed: {plain_message(error)}') from None
        if reply is None:
            raise CancelledError('The inference was cancelled.')
        return reply

    def close(self) -> None:
        """Free the model."""
        self._histories.clear()
        self._pipeline = None
        release_free_memory()

    def _against_a_clip(self, request: Request) -> str:
        """Return why the frames cannot go as one clip, or else nothing."""
        if not self._takes_clips:
            return 'takes no clips'
        if clips.keeps_times(self._type, request):
            return ''
        if rate := clips.FIXED_RATES.get(self._type):
            return f'takes clips only at an even {rate:g} frames a second'
        return 'takes clips only at an even rate'

    def _identity(self) -> str:
        settings = self._settings
        files = sorted((path.name, path.stat()) for path in self._folder.glob('[!.]*.*'))
        facts: list[object] = [
            str(self._folder.resolve()),
            [(name, s.st_size, s.st_mtime_ns) for name, s in files],
            [settings.device, settings.scheduler_config, settings.pipeline_config],
        ]
        # Stored answers are found by this. Those under the facts above alone came from calls that
        # shared everything and sampled if the model did, so they hold only where that is right.
        samples = _read_json(self._folder / 'generation_config.json').get('do_sample')
        if samples or self._type != 'llava':
            facts.append('fresh, greedy and on time')
        return json.dumps(facts)

    def _compiled(self, device: str) -> Any:
        make = partial(import_quietly('openvino_genai').VLMPipeline, str(self._folder), device)
        properties = pipeline_properties(
            self._settings, shares_prefixes=self._type in sharing.PREFIXES
        )
        try:
            return make(**properties)
        except RuntimeError as error:
            is_users_choice = self._settings.scheduler_config or 'ATTENTION_BACKEND' in properties
            if is_users_choice or 'scheduler_config' not in properties:
                raise
            _log.warning('Paged attention failed, so SDPA is used: %s', plain_message(error))
        # The pipeline falls back to SDPA by itself, but not once it is given a scheduler config,
        # which is the only way to turn prefix caching off.
        del properties['scheduler_config']
        return make(**properties, ATTENTION_BACKEND='SDPA')

    def _run(
        self, request: Request, text: str, presented_as: str, cancel: threading.Event
    ) -> Reply | None:
        if cancel.is_set():
            return None
        config = self._pipeline.get_generation_config()
        if self._type == 'phi3_v':
            # Its generation config and its tokenizer disagree about the end, and it runs on.
            config.set_eos_token_id(self._pipeline.get_tokenizer().get_eos_token_id())
        config = fill_generation(config, request.generation, request.constraint)
        one_token = request.alternatives and config.max_new_tokens == 1
        if one_token:
            config.repetition_penalty = 1.0
            # One step of beam search is the only way to see the runners-up. An NPU has none.
            if not self._on_npu:
                config.num_beams = config.num_return_sequences = request.candidates + _SPARE_BEAMS
        inputs = vision_inputs(request, presented_as == 'video')
        if config.num_beams == 1 and config.num_return_sequences == 1:
            inputs['streamer'] = _canceller_type()(cancel)
        # An NPU refuses a clip in a chat.
        as_chat = config.apply_chat_template and not (self._on_npu and presented_as == 'video')
        message = self._message(request, text, as_chat)
        results = self._pipeline.generate(message, generation_config=config, **inputs)
        if cancel.is_set():
            return None
        if as_chat and self._type in sharing.ENCODINGS:
            self._keep_embeddings(request, message)
        tokenizer = self._pipeline.get_tokenizer()
        reply = read_results(results, config, tokenizer, presented_as, one_token)
        unfinished = reply.finish_reason != 'stop' and not THINKING_ENDS.search(reply.text)
        # A constraint leaves the model no room to think.
        thought = self._template.opens_thinking and not request.constraint
        if thought and config.apply_chat_template and unfinished:
            return replace(reply, text=f'<think>{reply.text}')
        return reply

    def _message(self, request: Request, text: str, as_chat: bool) -> Any:
        """Return a conversation that starts now, so that no earlier chunk is part of it."""
        self._calls += 1
        # Once given a history, the pipeline adds plain prompts to a chat. It also lists the token
        # ids of every prompt. Only this call ends that chat and empties that list.
        if not as_chat or self._calls % _CALLS_BETWEEN_RESETS == 0:
            with warnings.catch_warnings():
                warnings.simplefilter('ignore', DeprecationWarning)
                self._pipeline.finish_chat()
        system = request.settings.system_prompt
        if not as_chat:
            return f'{system}\n{text}' if system else text
        messages = [{'role': 'system', 'content': system}] if system else []
        messages.append({'role': 'user', 'content': text})
        return self._template.history(messages)

    def _keep_embeddings(self, request: Request, history: Any) -> None:
        """Hold each camera's latest pictures, for its checks and its next overlapping chunk."""
        key = tuple(picture.digest for picture in request.pictures)
        self._histories[key] = history
        self._histories.move_to_end(key)
        settings = request.settings
        views = {(), *(check.region for check in settings.checks.values())}
        while len(self._histories) > len(settings.camera_names or ['']) * len(views) + 1:
            self._histories.popitem(last=False)


@cache
def _canceller_type() -> Any:
    """Return a streamer class that takes token ids, and so spares detokenizing at every step."""
    genai = import_quietly('openvino_genai')

    class Canceller(genai.StreamerBase):  # type: ignore[misc, name-defined]
        def __init__(self, cancel: threading.Event) -> None:
            super().__init__()
            self._cancel = cancel

        def write(self, tokens: Any) -> Any:
            status = genai.StreamingStatus
            return status.CANCEL if self._cancel.is_set() else status.RUNNING

        def end(self) -> None:
            pass

    return Canceller


def _read_json(path: Path) -> dict[str, Any]:
    try:
        return dict(json.loads(path.read_text())) if path.exists() else {}
    except (ValueError, TypeError):
        raise InputError(f'{path} is not a JSON object. Prepare the model again.') from None
