"""Every setting, with its type, default, help, limits and what a change costs."""

import enum
import re
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from functools import cached_property, partial
from typing import Any

from vlm_genai_ros.core.errors import InputError
from vlm_genai_ros.core.record import UNKNOWN
from vlm_genai_ros.settings import constraints, endpoint, option_keys
from vlm_genai_ros.settings.marks import check_no_marks
from vlm_genai_ros.settings.values import Rule

DEFAULT_MODEL = 'HuggingFaceTB/SmolVLM-500M-Instruct'
LOCAL, HTTP = 'openvino-genai', 'openai-http'
# Each has a folder of that name in `backends`.
BACKENDS = (LOCAL, HTTP)
MAX_CONCURRENCY = 64
MAX_CHOICES = 8
_TOKEN = r'(?!\w*__)[A-Za-z][A-Za-z0-9_]*'


class Cost(enum.Enum):
    """What a change sets off."""

    NEXT = 'next inference'
    CHUNK = 'restarts the chunk'
    SUBSCRIBE = 'resubscribes'
    RELOAD = 'reloads'
    START = 'next start'


@dataclass(frozen=True)
class Spec:
    """One setting. With `is_list`, the rule is for each item."""

    default: Any
    help: str
    rule: Rule
    cost: Cost = Cost.NEXT
    check: Callable[[Any], object] | None = None
    is_list: bool = False
    # For a list: what it is in words, and a check of the whole.
    list_of: str = 'names'
    check_list: Callable[[Any], object] | None = None


def check_name(name: str) -> None:
    """Refuse a camera's or check's name that cannot be part of a topic."""
    if not re.fullmatch(_TOKEN, name):
        raise InputError(
            f'{name!r} is not a usable name. Start with a letter, and use only letters, digits '
            'and single underscores.'
        )


def check_choices(choices: Sequence[str]) -> None:
    """Refuse a list of answers that a state could not tell apart."""
    words = {choice.casefold() for choice in choices}
    if not 2 <= len(choices) <= MAX_CHOICES or len(words) < len(choices):
        raise InputError(f'choices must be 2 to {MAX_CHOICES} different answers, or empty.')
    if UNKNOWN in words:
        raise InputError(f'{UNKNOWN} cannot be one of the choices: it stands for no answer.')
    if not all(0 < len(choice) <= 100 and choice.isprintable() for choice in choices):
        raise InputError('Each of the choices must be one line of 1 to 100 characters.')


def check_region(region: Sequence[float]) -> None:
    """Refuse anything but a rectangle inside the picture."""
    left, top, right, bottom = region if len(region) == 4 else (0,) * 4
    if not (0 <= left < right <= 1 and 0 <= top < bottom <= 1):
        raise InputError(
            'region must be [left, top, right, bottom] as shares of the picture, from 0.0 to 1.0, '
            f'with left below right and top below bottom, not {list(region)}.'
        )


def _check_topic(topic: str) -> None:
    token = r'(?!\w*__)[A-Za-z_][A-Za-z0-9_]*'
    if len(topic) > 200 or not re.fullmatch(rf'(~?/)?{token}(/{token})*', topic):
        raise InputError(f'{topic!r} is not a topic name, such as /front/image_raw.')


def _setting(default: Any, text: str, rule: Rule | None = None, **more: Any) -> Any:
    is_list = isinstance(default, tuple)
    rule = rule or Rule(str if is_list else type(default))
    spec = Spec(default, text, rule, is_list=is_list, **more)
    return field(default=default, metadata={'spec': spec}, repr=False)


_RATE = Rule(float, low=0)
_TRANSPORT = Rule(str, choices=('raw', 'compressed', 'ffmpeg', 'foxglove'))
_ROTATION = Rule(int, choices=(0, 90, 180, 270))
_reloading = partial(_setting, cost=Cost.RELOAD)


@dataclass(frozen=True)
class CameraSettings:
    """The parameters under `cameras.<name>`. An empty one takes the node's value."""

    topic: str = _setting(
        '', 'Image topic. Empty means image.', cost=Cost.SUBSCRIBE, check=_check_topic
    )
    prompt: str = _setting('', "Prompt for this camera. Empty means the node's.")
    frame_rate: float | None = _setting(
        None, "Frames sampled a second. Empty means the node's.", _RATE, cost=Cost.CHUNK
    )
    image_transport: str | None = _setting(
        None, "Transport for this camera. Empty means the node's.", _TRANSPORT, cost=Cost.SUBSCRIBE
    )
    rotation: int | None = _setting(None, "Degrees clockwise. Empty means the node's.", _ROTATION)


@dataclass(frozen=True)
class Check:
    """The parameters under `checks.<name>`."""

    question: str = _setting('', 'A question that yes or no answers, or one of the choices.')
    threshold: float = _setting(
        0.5, 'Probability of yes that counts as yes.', Rule(float, low=0, high=1)
    )
    confirm: int = _setting(1, 'Answers in a row that change the state.', Rule(int, low=1))
    timeout: float = _setting(
        30.0,
        'Seconds from the last frame that supports the state until it turns unknown.',
        Rule(float, above=0),
    )
    cameras: tuple[str, ...] = _setting(
        (), 'Cameras that the check runs on. Empty means all.', check=check_name
    )
    choices: tuple[str, ...] = _setting(
        (),
        'The possible answers. Empty means yes and no.',
        list_of=f'2 to {MAX_CHOICES} texts',
        check_list=check_choices,
    )
    region: tuple[float, ...] = _setting(
        (),
        'The part to look at: left, top, right and bottom, as shares of the rotated picture.',
        Rule(float),
        list_of='4 numbers from 0.0 to 1.0',
        check_list=check_region,
    )
    catch: bool = _setting(
        False, 'Gives the model the frame since its last look that is most likely a yes.'
    )
    taught: str = _setting('', 'A file from vlm-genai teach. The scout answers the check with it.')
    second_opinion: bool = _setting(
        True, 'Lets the model decide where a taught check is in doubt, and audit it.'
    )

    @property
    def scouted(self) -> bool:
        """Whether the scout answers it, or picks its frames."""
        return bool(self.question and (self.catch or self.taught))

    @property
    def meaning(self) -> tuple[object, ...]:
        """What it asks. An answer holds only for as long as this stays the same."""
        return self.question, frozenset(self.choices), self.region


@dataclass(frozen=True)
class Camera:
    """What holds for one camera, once the node's values are filled in."""

    name: str
    topic: str
    prompt: str
    frame_rate: float
    image_transport: str
    rotation: int
    checks: Mapping[str, Check]

    @property
    def subscribed_topic(self) -> str:
        """The topic with its transport's suffix."""
        return with_transport(self.topic, self.image_transport)

    @property
    def is_scouted(self) -> bool:
        """Whether a check of it needs the scout."""
        return any(check.scouted for check in self.checks.values())

    @property
    def samples_chunks(self) -> bool:
        """Whether it has a prompt, or a check that does without the scout."""
        return bool(self.prompt) or not all(check.scouted for check in self.checks.values())

    @property
    def needs_model(self) -> bool:
        """Whether it has a prompt, or a check that is not taught."""
        return bool(self.prompt) or not all(check.taught for check in self.checks.values())

    def only(self, names: Collection[str]) -> 'Camera':
        """Return it with these checks alone, and no prompt."""
        checks = {name: check for name, check in self.checks.items() if name in names}
        return replace(self, prompt='', checks=checks)

    def without_scouted(self) -> 'Camera':
        """Return it with what is asked about its sampled chunks."""
        return replace(self, checks={n: c for n, c in self.checks.items() if not c.scouted})


def with_transport(topic: str, transport: str) -> str:
    """Append the transport's name, unless the topic already names one."""
    named = topic.endswith(('/compressed', '/compressedDepth', f'/{transport}'))
    return topic if transport == 'raw' or named else f'{topic}/{transport}'


@dataclass(frozen=True)
class Settings:
    """One snapshot of all parameters. `configuration` makes and checks them."""

    backend: str = _reloading(
        LOCAL,
        'Runs the model in this process, or asks an OpenAI-compatible server.',
        Rule(str, choices=BACKENDS),
    )
    model_path: str = _reloading(
        '',
        "A model folder or the hub id of a prepared model; over HTTP, the server's name for the "
        'model. Empty means the default local model.',
    )
    device: str = _reloading('CPU', 'OpenVINO device: CPU, GPU, GPU.1, NPU and so on.')
    prompt: str = _setting('', 'What to ask about each chunk. Setting it clears prompt_path.')
    prompt_path: str = _setting(
        '', 'A text file with the prompt, read each time it is set. Setting it clears prompt.'
    )
    generation_config: str = _setting(
        '', 'Decoding options, as KEY=VALUE,KEY=VALUE.', check=option_keys.check_generation
    )
    scheduler_config: str = _reloading(
        '', 'OpenVINO scheduler options, as KEY=VALUE pairs.', check=option_keys.check_scheduler
    )
    pipeline_config: str = _reloading(
        '',
        'OpenVINO properties, as PROPERTY=VALUE or DEVICE.PROPERTY=VALUE pairs.',
        check=option_keys.pipeline_options,
    )
    vision_mode: str = _setting(
        'image',
        "Presents a chunk's frames as separate images, or as one clip.",
        Rule(str, choices=('image', 'video')),
    )
    frame_rate: float = _setting(
        0.0, 'Frames sampled a second, by their stamps. 0 takes all.', _RATE, cost=Cost.CHUNK
    )
    chunk_size: int = _setting(
        1, 'Frames in one inference.', Rule(int, low=1, high=256), cost=Cost.CHUNK
    )
    model_cache_path: str = _reloading(
        'ov_cache', 'Folder for models compiled for a GPU or NPU. Empty turns that cache off.'
    )
    metrics: bool = _setting(False, 'Adds token counts and timings to each record.')
    http_server_url: str = _reloading(
        '', 'Base URL of the server, such as http://localhost:8000/v1.', check=endpoint.chat_url
    )
    http_api_key: str = _reloading(
        '',
        'Key for the server. It cannot be read back. Empty means the variable VLM_HTTP_API_KEY.',
        check=endpoint.check_key,
    )
    http_timeout: float = _setting(
        30000.0, 'Milliseconds for a whole request, retries included.', Rule(float, above=0)
    )
    http_concurrency: int = _setting(
        1, 'Requests in flight at once.', Rule(int, low=1, high=MAX_CONCURRENCY)
    )
    http_extra_body: str = _setting(
        '',
        'A JSON object merged into each request. A null removes a field.',
        check=partial(constraints.json_object, 'http_extra_body'),
    )
    http_video: bool = _setting(False, "Sends clips as video_url, in vLLM's form.")
    image_transport: str = _setting(
        'raw',
        'With any but raw, the node subscribes to the subtopic of that name.',
        _TRANSPORT,
        cost=Cost.SUBSCRIBE,
    )
    image_reliability: str = _setting(
        'auto',
        "The subscription's reliability. With auto it follows the publisher.",
        Rule(str, choices=('auto', 'reliable', 'best_effort')),
        cost=Cost.SUBSCRIBE,
    )
    max_image_size: int = _setting(
        1024, 'Longest side given to the model, in pixels. 0 keeps the size.', Rule(int, low=0)
    )
    rotation: int = _setting(0, 'Degrees to turn each frame clockwise.', _ROTATION)
    chunk_overlap: int = _setting(
        0, 'Frames that a chunk shares with the one before.', Rule(int, low=0), cost=Cost.CHUNK
    )
    system_prompt: str = _setting(
        '', 'Instructions ahead of every prompt, check and question.', check=check_no_marks
    )
    json_schema: str = _setting(
        '', "A JSON Schema for the prompt's answer.", check=constraints.check_json_schema
    )
    regex: str = _setting(
        '', "A regular expression for the prompt's answer.", check=constraints.check_regex
    )
    grammar: str = _setting(
        '', "An EBNF grammar for the prompt's answer.", check=constraints.check_grammar
    )
    change_threshold: float = _setting(
        0.0,
        'Share of the picture that must change before the model runs again. 0 is off.',
        Rule(float, low=0, high=1),
    )
    refresh_period: float = _setting(
        10.0, 'Seconds after which an unchanged scene is looked at anyway.', Rule(float, above=0)
    )
    periodic: bool = _setting(
        True,
        'Answers every chunk. When false, the node takes frames only while a question waits.',
        cost=Cost.SUBSCRIBE,
    )
    cpu_threads: int = _reloading(
        0, 'Threads for a local model on the CPU. 0 takes every core.', Rule(int, low=0, high=1024)
    )
    classification_per_frame: bool = _setting(
        False, "Repeats the latest classification with every frame's header."
    )
    scout_model: str = _setting(
        '', 'A prepared scout, by folder or hub id. Empty means the default one.'
    )
    scout_rate: float = _setting(
        5.0, 'Frames a second that the scout looks at, for each camera.', Rule(float, above=0)
    )
    local_fallback: bool = _reloading(
        False, 'Lets a local model answer while the server does not.'
    )
    local_model_path: str = _reloading(
        '', 'The model for local_fallback. Empty means the default local model.'
    )
    check_period: float = _setting(
        0.0, "Seconds between repeats of each check's state. 0 publishes changes only.", _RATE
    )
    evidence_path: str = _setting(
        '', 'A folder for the picture and the record behind each alert. Empty saves none.'
    )
    evidence_max_mb: float = _setting(
        1000.0, 'Megabytes of evidence to keep. The oldest goes first.', Rule(float, above=0)
    )
    pose_topic: str = _setting(
        '',
        "Odometry, PoseStamped or PoseWithCovarianceStamped, for the pose at each record's stamp.",
        cost=Cost.SUBSCRIBE,
        check=_check_topic,
    )
    autostart: bool = _setting(
        True, 'Configures and activates without a lifecycle manager.', cost=Cost.START
    )
    camera_names: tuple[str, ...] = _setting(
        (),
        'Named cameras. Empty means one camera on the topic image.',
        cost=Cost.SUBSCRIBE,
        check=check_name,
    )
    check_names: tuple[str, ...] = _setting((), 'Standing yes/no questions.', check=check_name)
    config_version: int = _setting(
        1, 'Format version of the parameter file.', Rule(int, choices=(1,)), cost=Cost.START
    )

    cameras: Mapping[str, CameraSettings] = field(default_factory=dict)
    checks: Mapping[str, Check] = field(default_factory=dict)
    prompt_from_file: str = ''
    # The only server that gets a key from the environment.
    startup_origin: str = ''

    @property
    def constraint(self) -> constraints.Constraint | None:
        """The one constraint that is set, if any."""
        kind = next((kind for kind in constraints.KINDS if getattr(self, kind)), None)
        return constraints.Constraint(kind, getattr(self, kind)) if kind else None

    def active_cameras(self) -> dict[str, Camera]:
        """Return the named cameras, or the one whose name is empty."""
        return dict(self._active_cameras)

    def scouted_checks(self) -> dict[str, Check]:
        """Return the checks that run with the scout."""
        cameras = self.active_cameras().values()
        return {n: c for camera in cameras for n, c in camera.checks.items() if c.scouted}

    def values_costing(self, cost: Cost) -> tuple[Any, ...]:
        """Return the top-level values whose change has this cost."""
        return tuple(getattr(self, name) for name, spec in SPECS.items() if spec.cost is cost)

    @cached_property
    def _active_cameras(self) -> dict[str, Camera]:
        return {name: self._camera(name) for name in self.camera_names or ('',)}

    def _camera(self, name: str) -> Camera:
        own = self.cameras.get(name, CameraSettings())
        checks = {check: self.checks.get(check) or Check() for check in self.check_names}
        return Camera(
            name,
            own.topic or 'image',
            own.prompt or self.prompt or self.prompt_from_file,
            self.frame_rate if own.frame_rate is None else own.frame_rate,
            own.image_transport or self.image_transport,
            self.rotation if own.rotation is None else own.rotation,
            {key: c for key, c in checks.items() if not c.cameras or name in c.cameras},
        )


def specs_of(group: type) -> dict[str, Spec]:
    """Return the parameters of one of the settings classes."""
    return {f.name: f.metadata['spec'] for f in fields(group) if 'spec' in f.metadata}


SPECS = specs_of(Settings)
GROUPS: dict[str, type] = {'cameras': CameraSettings, 'checks': Check}
