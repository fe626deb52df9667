"""Builds Chat Completions requests, and mends them where a server says that it cannot take one."""

import base64
import json
import math
import re
import time
from dataclasses import replace
from typing import Any

from vlm_genai_ros.backends.openai_http.plain_patterns import spelled_out
from vlm_genai_ros.core.errors import BackendError
from vlm_genai_ros.core.log import ThrottledLog
from vlm_genai_ros.imaging.pictures import resize, to_jpeg
from vlm_genai_ros.pipeline.answering.backend import Reply, Request
from vlm_genai_ros.pipeline.answering.prompt import THINKING_ENDS, present
from vlm_genai_ros.settings.constraints import Constraint
from vlm_genai_ros.settings.placeholders import Part
from vlm_genai_ros.settings.schemas import with_patterns
from vlm_genai_ros.settings.specs import MAX_CHOICES

_FIELDS = {
    'max_new_tokens': 'max_tokens',
    'min_new_tokens': 'min_tokens',
    'stop_strings': 'stop',
    'stop_token_ids': 'stop_token_ids',
    'include_stop_str_in_output': 'include_stop_str_in_output',
    'ignore_eos': 'ignore_eos',
    'presence_penalty': 'presence_penalty',
    'frequency_penalty': 'frequency_penalty',
    'repetition_penalty': 'repetition_penalty',
    'rng_seed': 'seed',
}
_SAMPLING_FIELDS = ('temperature', 'top_p', 'top_k', 'min_p')
_HARMLESS = {'num_beams': 1, 'num_return_sequences': 1, 'apply_chat_template': True}
# Fields that a request can do without, when a server names one of them in a refusal.
_OPTIONAL = (
    'top_logprobs',
    'logprobs',
    *_SAMPLING_FIELDS,
    'min_tokens',
    'stop_token_ids',
    'include_stop_str_in_output',
    'ignore_eos',
    'repetition_penalty',
    'repeat_penalty',
    'seed',
)
# Fields that can be left out because we apply or verify them ourselves, each with a pattern for
# its name in a server's error.
_VERIFIED = {
    'stop': r'stop(_?sequences)?',
    'response_format': 'response_format|json_schema',
    'guided_regex': '(guided_)?regex',
    'guided_grammar': 'guided_grammar',
    'structured_outputs': 'structured_outputs|regex',
}
_TOO_FEW_TOKENS = re.compile(
    r'could not finish the message|higher max_'
    r'|max_\w*tokens.{0,60}(below (the )?minimum|at least (?!1\b)|>=|too (small|low))'
)
# The token limit for a model with hidden reasoning, once its server has refused a lower one.
_ROOM_TO_REASON = 2048
# Tells a field that the server lacks from a value that the user should correct.
_UNSUPPORTED = re.compile(
    "unsupported|unknown|unrecogni[sz]ed|unexpected|(not|n't) (support|permit|allow)|instead"
)
_ALTERNATIVES = 5
_SECONDS_WITHOUT_CLIPS = 60


class Dialect:
    """What one server has shown that it takes."""

    def __init__(self, model: str, warnings: ThrottledLog) -> None:
        self._model = model
        self._warnings = warnings
        self._refused: set[str] = set()
        self._no_clips_until = -math.inf
        self._least_tokens = 0
        self._most_alternatives = MAX_CHOICES

    def body(self, request: Request) -> tuple[dict[str, Any], str]:
        """Return the request's JSON, and the record's `presented_as`."""
        settings = request.settings
        clips = settings.http_video and time.monotonic() >= self._no_clips_until
        video = settings.vision_mode == 'video'
        presented_as, parts = present(request.prompt, request.times, video, clips)
        if presented_as == 'timed_images' and not settings.http_video:
            self._warnings.once('http_video is off, so the server gets frames with their times.')
        system = settings.system_prompt
        messages: list[Any] = [{'role': 'system', 'content': system}] if system else []
        content = [_content(part, request, presented_as == 'video') for part in parts]
        messages.append({'role': 'user', 'content': content})

        body: dict[str, Any] = {'model': self._model, 'messages': messages, 'logprobs': True}
        body |= self._generation(request) | self._constraint(request.constraint)
        extra = json.loads(settings.http_extra_body or '{}')
        if 'logprobs' not in self._refused and extra.get('logprobs', True):
            body['top_logprobs'] = self._alternatives(request)
        # A limit that the user chose stays.
        chosen = (
            re.search('max_(new|len)', settings.generation_config) and not request.alternatives
        )
        if self._least_tokens and not chosen:
            body['max_tokens'] = max(body.get('max_tokens', 0), self._least_tokens)
        if presented_as == 'video':
            # vLLM otherwise assumes one frame a second, and keeps only the first 32.
            timing = {'fps': request.fps or 1, 'num_frames': len(request.pictures)}
            body['media_io_kwargs'] = {'video': timing}
        if 'max_tokens' in self._refused and 'max_tokens' in body:
            body['max_completion_tokens'] = body['max_tokens']
        body = {field: value for field, value in body.items() if field not in self._refused}
        if 'max_completion_tokens' in extra:
            body.pop('max_tokens', None)
        return _merged(body, extra), presented_as

    def learn(self, body: dict[str, Any], status: int, message: str) -> bool:
        """Take note of a refusal. Say whether another request could now do better."""
        text = message.lower()
        if status not in (400, 403, 415, 422, 500, 501):
            return False
        if 'media_io_kwargs' in body and re.search(
            'video|content.{0,12}type|message format', text
        ):
            self._warnings.once(
                'The server refuses video_url, so it gets frames with their times.'
            )
            # A 500 may be a passing fault, or a server's only way to say that it takes no clips.
            pause = _SECONDS_WITHOUT_CLIPS if status == 500 else math.inf
            self._no_clips_until = time.monotonic() + pause
            return True
        text = re.sub(r'log.?prob(?:abilitie)?s', 'logprobs', text)
        if status in (403, 500) and 'logprobs' not in text:
            return False
        if _TOO_FEW_TOKENS.search(text):
            self._warnings.once(
                f'The server refuses short limits, so answers get {_ROOM_TO_REASON} tokens, '
                'unless max_new_tokens sets that of the prompt.'
            )
            self._least_tokens = _ROOM_TO_REASON
            return True
        if 'top_logprobs' in text and (body.get('top_logprobs') or 0) > _ALTERNATIVES:
            self._most_alternatives = _ALTERNATIVES
            return True
        unsupported = _UNSUPPORTED.search(text)
        if 'max_tokens' in body and 'max_tokens' in text and unsupported:
            return self._refuse('max_tokens', 'so the limit is sent as max_completion_tokens')
        for field in _OPTIONAL:
            named = field in body and re.search(rf'\b{field}\b', text)
            if named and (unsupported or 'logprobs' in field):
                return self._refuse(field, 'so it is left out')
        # An invalid schema does not mean that the server lacks support for schemas.
        if not unsupported or 'invalid schema' in text:
            return False
        if 'grammar' in body and re.search(r'\bgrammar\b', text):
            return self._refuse('grammar', 'so a prompt with one cannot be answered')
        for field, names in _VERIFIED.items():
            if field in body and re.search(rf'\b({names})\b', text):
                return self._refuse(field, 'so it is left out')
        return False

    def stopped(self, request: Request, reply: Reply) -> Reply:
        """Return the reply up to its first stop string, if the server would not do that."""
        stops = request.generation.get('stop_strings') if 'stop' in self._refused else None
        if not stops:
            return reply
        start = max((tag.end() for tag in THINKING_ENDS.finditer(reply.text)), default=0)
        found = re.compile('|'.join(map(re.escape, stops))).search(reply.text, start)
        if not found:
            return reply
        end = (
            found.end() if request.generation.get('include_stop_str_in_output') else found.start()
        )
        return replace(reply, text=reply.text[:end], finish_reason='stop')

    def _alternatives(self, request: Request) -> int:
        if not request.alternatives:
            # llama.cpp otherwise lists 20 for each token, which makes a long reply too large.
            return 1
        return min(max(request.candidates, _ALTERNATIVES), self._most_alternatives)

    def _refuse(self, field: str, consequence: str) -> bool:
        self._warnings.once(f'The server refuses {field}, {consequence}.')
        self._refused.add(field)
        return True

    def _generation(self, request: Request) -> dict[str, Any]:
        options = dict(request.generation)
        sampling = {key: options.pop(key) for key in _SAMPLING_FIELDS if key in options}
        # Servers sample unless told not to.
        fields = sampling if options.pop('do_sample', False) else {'temperature': 0}
        if 'max_length' in options and 'max_new_tokens' not in options:
            self._warnings.once(
                'A server cannot count the prompt, so max_length limits the answer.'
            )
            options['max_new_tokens'] = options.pop('max_length')
        for key, value in options.items():
            if key in _FIELDS:
                fields[_FIELDS[key]] = value
            elif _HARMLESS.get(key) != value:
                self._warnings.once(
                    f'generation_config: {key} has no field in the OpenAI API and is not sent. '
                    "Put a server's own fields in http_extra_body."
                )
        if 'repetition_penalty' in fields:
            # llama.cpp knows it only under this name.
            fields['repeat_penalty'] = fields['repetition_penalty']
        return {field: value for field, value in fields.items() if value != []}

    def _constraint(self, constraint: Constraint | None) -> dict[str, Any]:
        if constraint is None:
            return {}
        if constraint.kind == 'json_schema':
            schema = {'name': 'answer', 'schema': with_patterns(constraint.text, spelled_out)}
            return {'response_format': {'type': 'json_schema', 'json_schema': schema}}
        # The OpenAI API has neither. These are the fields of vLLM, new and old, and llama.cpp.
        fields = {
            'structured_outputs': {constraint.kind: constraint.text},
            f'guided_{constraint.kind}': constraint.text,
        }
        if constraint.kind == 'grammar':
            if 'grammar' in self._refused:
                raise BackendError(
                    'The server refuses the parameter grammar, and an answer cannot be checked '
                    'against it. Empty it, or use regex or json_schema.'
                )
            self._warnings.once('Only vLLM and llama.cpp apply a grammar. Others may ignore it.')
            fields['grammar'] = constraint.text
        return fields


def _content(part: Part, request: Request, as_clip: bool) -> dict[str, Any]:
    if isinstance(part, str):
        return {'type': 'text', 'text': part}
    if not as_clip:
        url = f'data:image/jpeg;base64,{_base64(request.pictures[part].jpeg)}'
        return {'type': 'image_url', 'image_url': {'url': url}}
    shape = request.pictures[-1].rgb.shape
    frames = (
        p.jpeg if p.rgb.shape == shape else to_jpeg(resize(p.rgb, (shape[1], shape[0])))
        for p in request.pictures
    )
    url = 'data:video/jpeg;base64,' + ','.join(map(_base64, frames))
    return {'type': 'video_url', 'video_url': {'url': url}}


def _base64(data: bytes) -> str:
    return base64.b64encode(data).decode()


def _merged(base: dict[str, Any], patch: dict[str, Any]) -> dict[str, Any]:
    """Apply a JSON Merge Patch: objects merge, and null removes."""
    merged = dict(base)
    for key, value in patch.items():
        if value is None:
            merged.pop(key, None)
        elif isinstance(value, dict) and isinstance(merged.get(key), dict):
            merged[key] = _merged(merged[key], value)
        else:
            merged[key] = value
    return merged
