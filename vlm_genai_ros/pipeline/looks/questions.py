"""Questions on demand: their format, and which frames are fresh enough to answer them."""

import json
import uuid
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

from vlm_genai_ros.core.errors import InputError
from vlm_genai_ros.core.frames import SECOND, Frame
from vlm_genai_ros.core.record import Record
from vlm_genai_ros.pipeline.answering.look import Look, Reason
from vlm_genai_ros.settings.cameras_and_checks import Camera
from vlm_genai_ros.settings.constraints import Constraint, check_json_schema, json_object
from vlm_genai_ros.settings.specs import check_choices, check_region
from vlm_genai_ros.settings.values import Rule, did_you_mean

MAX_QUESTIONS = 16
MAX_QUESTION_BYTES = 16 << 10
DEFAULT_TIMEOUT = 30.0
# Up to this size, a message that is too large is still parsed, for its id.
_MAX_PARSED_BYTES = 1 << 20
_FIELDS = (
    *('id', 'question', 'camera', 'not_before', 'timeout'),
    *('json_schema', 'choices', 'region', 'cancel'),
)
_TIMEOUT = Rule(float, above=0, high=3600)
# Stamps this far from the node's clock are on another one, as from a bag without sim time.
_OTHER_CLOCK = 600 * SECOND
# As seconds this is the year 2096, so a larger `not_before` is in nanoseconds.
_LAST_SECOND = 4e9


@dataclass(eq=False)
class Question:
    """A question, or with no `text` a trigger of the prompt and checks. It gets one `reply`."""

    reply: Callable[[Record], None]
    id: Any = field(default_factory=lambda: uuid.uuid4().hex)
    text: str | None = None
    camera: str = ''
    not_before: int | None = None
    timeout: float = DEFAULT_TIMEOUT
    constraint: Constraint | None = None
    choices: tuple[str, ...] = ()
    region: tuple[float, ...] = ()
    # Whether it only takes back the question that has its id.
    cancels: bool = False
    # When it arrived: on the node's ROS clock, and on the steady one.
    stamp: int = 0
    arrival: float = 0.0
    frames: deque[Frame] = field(default_factory=deque)
    stale_frames: int = 0
    # Whether a caught frame has had its one chance to go before this trigger.
    has_yielded: bool = False

    @property
    def is_trigger(self) -> bool:
        """Whether it asks the camera's own prompt and checks."""
        return self.text is None

    def look(self, camera: Camera, frames: tuple[Frame, ...]) -> Look:
        """Return the look that answers it."""
        if self.text is None:
            return Look(Reason.TRIGGER, camera.without_dependent_checks(), frames)
        return Look(
            Reason.QUESTION,
            replace(camera, prompt=self.text, checks={}),
            frames,
            constraint=self.constraint,
            choices=self.choices,
            region=self.region,
        )

    def read(self, message: str) -> None:
        """Fill in the fields from text or JSON. The `id` is kept even if the rest is refused."""
        size = len(message.encode(errors='replace'))
        is_json = size <= _MAX_PARSED_BYTES and message.lstrip().startswith('{')
        given = json_object('The question', message) if is_json else {'question': message}
        given = {name: value for name, value in given.items() if value is not None}
        if len(json.dumps(given.get('id'))) > 256:
            raise InputError('The id is over 256 characters.')
        self.id = given.get('id', self.id)
        if size > MAX_QUESTION_BYTES:
            raise InputError(f'The question is {size} bytes; the limit is {MAX_QUESTION_BYTES}.')
        for name in given.keys() - set(_FIELDS):
            raise InputError(f'A question has no field {name!r}.{did_you_mean(name, _FIELDS)}')
        self.cancels = Rule(bool).read('cancel', given.get('cancel', False))
        if not self.cancels:
            self._read_question(given)
        elif 'id' not in given:
            raise InputError('cancel needs the id of the question to take back.')

    def _read_question(self, given: dict[str, Any]) -> None:
        self.text = Rule(str).read('question', given.get('question', '')).strip()
        if not self.text:
            raise InputError('The question is empty.')
        self.camera = Rule(str).read('camera', given.get('camera', ''))
        self.timeout = _TIMEOUT.read('timeout', given.get('timeout', DEFAULT_TIMEOUT))
        if 'not_before' in given:
            self.not_before = _nanoseconds(given['not_before'])
        if schema := given.get('json_schema'):
            schema = schema if isinstance(schema, str) else json.dumps(schema)
            check_json_schema(schema)
            self.constraint = Constraint('json_schema', schema)
        if choices := _items('choices', given, str):
            self.choices = tuple(choice.strip() for choice in choices)
            check_choices(self.choices)
            if self.constraint:
                raise InputError('A question takes choices or json_schema, not both.')
        if region := _items('region', given, float):
            self.region = region
            check_region(region)

    def offer(self, frame: Frame, count: int) -> None:
        """Keep the newest `count` fresh frames. This one arrived after the question."""
        # If the node's clock went back, as with a looping bag, move the question's stamp back too.
        self.stamp = min(self.stamp, frame.received or self.stamp)
        if self.not_before is not None:
            fresh = frame.stamp >= self.not_before
        else:
            comparable = abs(frame.stamp - (frame.received or 0)) < _OTHER_CLOCK
            fresh = frame.estimated or not comparable or frame.stamp > self.stamp
        if fresh:
            self.frames = deque([*self.frames, frame], count)
        else:
            self.stale_frames += 1

    def why_unanswered(self, count: int) -> str:
        """Say what a question that timed out in the queue was waiting for."""
        if len(self.frames) >= count:
            return 'the model was not free'
        if self.stale_frames:
            return (
                f'{self.stale_frames} frames came, but stamped too early. Check not_before, '
                "use_sim_time and the camera's clock"
            )
        return f'the camera sent {len(self.frames)} of the {count} usable frames needed'


def _items(name: str, given: dict[str, Any], kind: type) -> tuple[Any, ...]:
    if not isinstance(items := given.get(name, []), list):
        raise InputError(f'{name} must be a JSON list, in square brackets.')
    return tuple(Rule(kind).read(f'Each item of {name}', item) for item in items)


def _nanoseconds(given: Any) -> int:
    if isinstance(given, dict) and given.keys() == {'sec', 'nanosec'}:
        sec, nanosec = (Rule(int, low=0).read('not_before', given[k]) for k in ('sec', 'nanosec'))
        return int(sec * SECOND + nanosec)
    number = Rule(float, low=0).read('not_before', given)
    if number > _LAST_SECOND:
        return given if isinstance(given, int) else round(number)
    return round(number * SECOND)
