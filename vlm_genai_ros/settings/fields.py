"""The node's settings, each with its type, default, help, limits and what a change costs."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any

from vlm_genai_ros.settings import constraints, endpoint, option_keys
from vlm_genai_ros.settings.about import lineage
from vlm_genai_ros.settings.cameras_and_checks import Camera, CameraSettings, Check
from vlm_genai_ros.settings.placeholders import check_no_placeholders
from vlm_genai_ros.settings.specs import (
    RATE,
    ROTATION,
    TRANSPORT,
    Cost,
    check_name,
    check_topic,
    setting,
    specs_of,
)
from vlm_genai_ros.settings.values import Rule

DEFAULT_MODEL = 'HuggingFaceTB/SmolVLM-500M-Instruct'
LOCAL = 'openvino-genai'
HTTP = 'openai-http'
# Each has a folder of that name in `backends`.
BACKENDS = (LOCAL, HTTP)
MAX_CONCURRENCY = 64
_reloading = partial(setting, cost=Cost.RELOAD)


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
    prompt: str = setting('', 'What to ask about each chunk. Setting it clears prompt_path.')
    prompt_path: str = setting(
        '', 'A text file with the prompt, read each time it is set. Setting it clears prompt.'
    )
    generation_config: str = setting(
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
    vision_mode: str = setting(
        'image',
        "Presents a chunk's frames as separate images, or as one clip.",
        Rule(str, choices=('image', 'video')),
    )
    frame_rate: float = setting(
        0.0, 'Frames sampled a second, by their stamps. 0 takes all.', RATE, cost=Cost.CHUNK
    )
    chunk_size: int = setting(
        1, 'Frames in one inference.', Rule(int, low=1, high=256), cost=Cost.CHUNK
    )
    model_cache_path: str = _reloading(
        'ov_cache', 'Folder for models compiled for a GPU or NPU. Empty turns that cache off.'
    )
    metrics: bool = setting(False, 'Adds token counts and timings to each record.')
    http_server_url: str = _reloading(
        '', 'Base URL of the server, such as http://localhost:8000/v1.', check=endpoint.chat_url
    )
    http_api_key: str = _reloading(
        '',
        'Key for the server. It cannot be read back. Empty means the variable VLM_HTTP_API_KEY.',
        check=endpoint.check_key,
    )
    http_timeout: float = setting(
        30000.0, 'Milliseconds for a whole request, retries included.', Rule(float, above=0)
    )
    http_concurrency: int = setting(
        1, 'Requests in flight at once.', Rule(int, low=1, high=MAX_CONCURRENCY)
    )
    http_extra_body: str = setting(
        '',
        'A JSON object merged into each request. A null removes a field.',
        check=partial(constraints.json_object, 'http_extra_body'),
    )
    http_video: bool = setting(False, "Sends clips as video_url, in vLLM's form.")
    image_transport: str = setting(
        'raw',
        'With any but raw, the node subscribes to the subtopic of that name.',
        TRANSPORT,
        cost=Cost.SUBSCRIBE,
    )
    image_reliability: str = setting(
        'auto',
        "The subscription's reliability. With auto it follows the publisher.",
        Rule(str, choices=('auto', 'reliable', 'best_effort')),
        cost=Cost.SUBSCRIBE,
    )
    max_image_size: int = setting(
        1024, 'Longest side given to the model, in pixels. 0 keeps the size.', Rule(int, low=0)
    )
    rotation: int = setting(0, 'Degrees to turn each frame clockwise.', ROTATION)
    chunk_overlap: int = setting(
        0, 'Frames that a chunk shares with the one before.', Rule(int, low=0), cost=Cost.CHUNK
    )
    system_prompt: str = setting(
        '', 'Instructions ahead of every prompt, check and question.', check=check_no_placeholders
    )
    json_schema: str = setting(
        '', "A JSON Schema for the prompt's answer.", check=constraints.check_json_schema
    )
    regex: str = setting(
        '', "A regular expression for the prompt's answer.", check=constraints.check_regex
    )
    grammar: str = setting(
        '', "An EBNF grammar for the prompt's answer.", check=constraints.check_grammar
    )
    change_threshold: float = setting(
        0.0,
        'Share of the picture that must change before the model runs again. 0 is off.',
        Rule(float, low=0, high=1),
    )
    refresh_period: float = setting(
        10.0, 'Seconds after which an unchanged scene is looked at anyway.', Rule(float, above=0)
    )
    periodic: bool = setting(
        True,
        'Answers every chunk. When false, the node takes frames only while a question waits.',
        cost=Cost.SUBSCRIBE,
    )
    cpu_threads: int = _reloading(
        0, 'Threads for a local model on the CPU. 0 takes every core.', Rule(int, low=0, high=1024)
    )
    classification_per_frame: bool = setting(
        False, "Repeats the latest classification with every frame's header."
    )
    scout_model: str = setting(
        '', 'A prepared scout, by folder or hub id. Empty means the default one.'
    )
    scout_rate: float = setting(
        5.0, 'Frames a second that the scout looks at, for each camera.', Rule(float, above=0)
    )
    local_fallback: bool = _reloading(
        False, 'Lets a local model answer while the server does not.'
    )
    local_model_path: str = _reloading(
        '', 'The model for local_fallback. Empty means the default local model.'
    )
    check_period: float = setting(
        0.0, "Seconds between repeats of each check's state. 0 publishes changes only.", RATE
    )
    evidence_path: str = setting(
        '', 'A folder for the picture and the record behind each alert. Empty saves none.'
    )
    evidence_max_mb: float = setting(
        1000.0, 'Megabytes of evidence to keep. The oldest goes first.', Rule(float, above=0)
    )
    pose_topic: str = setting(
        '',
        "Odometry, PoseStamped or PoseWithCovarianceStamped, for the pose at each record's stamp.",
        cost=Cost.SUBSCRIBE,
        check=check_topic,
    )
    map_frame: str = setting(
        '', "The TF frame for each event's position. Empty gives none.", cost=Cost.SUBSCRIBE
    )
    depth_topic: str = setting(
        '',
        "A depth image that is aligned with the camera's, for each thing's position.",
        cost=Cost.SUBSCRIBE,
        check=check_topic,
    )
    known_things: str = setting(
        '', 'A folder that vlm-genai things wrote. Things are compared with that round.'
    )
    autostart: bool = setting(
        True, 'Configures and activates without a lifecycle manager.', cost=Cost.START
    )
    camera_names: tuple[str, ...] = setting(
        (),
        'Named cameras. Empty means one camera on the topic image.',
        cost=Cost.SUBSCRIBE,
        check=check_name,
    )
    check_names: tuple[str, ...] = setting(
        (), 'Standing questions, with yes and no or with choices.', check=check_name
    )
    config_version: int = setting(
        1, 'Format version of the parameter file.', Rule(int, choices=(1,)), cost=Cost.START
    )

    cameras: Mapping[str, CameraSettings] = field(default_factory=dict)
    checks: Mapping[str, Check] = field(default_factory=dict)
    prompt_from_file: str = ''
    # ROS's own parameter, as it was at the start.
    use_sim_time: bool = False
    # The only server that gets a key from the environment.
    startup_origin: str = ''

    @property
    def constraint(self) -> constraints.Constraint | None:
        """The one constraint that is set, if any."""
        kind = next((kind for kind in constraints.KINDS if getattr(self, kind)), None)
        return constraints.Constraint(kind, getattr(self, kind)) if kind else None

    @property
    def defers_model(self) -> bool:
        """Whether there is a local model, which only a question would need."""
        asks = any(camera.may_ask_model for camera in self.active_cameras().values())
        is_local = self.backend == LOCAL or self.local_fallback
        return is_local and bool(self.check_names) and not asks

    @property
    def follows_events(self) -> bool:
        """Whether a detector gives things, or the model is asked about events."""
        cameras = self.active_cameras().values()
        checks = (check for camera in cameras for check in camera.checks.values())
        return any(check.is_detected or check.describe for check in checks)

    def active_cameras(self) -> dict[str, Camera]:
        """Return the named cameras, or the one whose name is empty."""
        return dict(self._active_cameras)

    def without_prompts(self) -> 'Settings':
        """Return them with the checks alone."""
        cameras = {name: replace(own, prompt='') for name, own in self.cameras.items()}
        return replace(self, prompt='', prompt_from_file='', cameras=cameras)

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
        # A check that is about another runs only where that one does.
        runs_here = {key: not c.cameras or name in c.cameras for key, c in checks.items()}
        wanted = [
            key for key in checks if all(runs_here.get(n, True) for n in lineage(key, checks))
        ]
        return Camera(
            name,
            own.topic or 'image',
            own.prompt or self.prompt or self.prompt_from_file,
            self.frame_rate if own.frame_rate is None else own.frame_rate,
            own.image_transport or self.image_transport,
            self.rotation if own.rotation is None else own.rotation,
            {key: checks[key] for key in wanted},
            own.depth_topic or self.depth_topic,
        )


SPECS = specs_of(Settings)
GROUPS: dict[str, type] = {'cameras': CameraSettings, 'checks': Check}
