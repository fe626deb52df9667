import json
import os
from contextlib import closing
from functools import partial

import hypothesis
import jsonschema
import pytest

from support import commands
from support.pictures import ROOT, settings_of
from support.server import Server
from vlm_genai_ros.backends import make_backend
from vlm_genai_ros.models.store import cache_root

hypothesis.settings.register_profile(
    'seeded',
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=[hypothesis.HealthCheck.too_slow],
)
hypothesis.settings.load_profile('seeded')


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Give all tests of the real model to one worker, and all that share `taught_cat` to one.

    The model is then loaded once for the `model` fixture, and two never compete for the cores.
    """
    for item in items:
        parameters = item.callspec.params if hasattr(item, 'callspec') else {}
        fixtures = set(item.fixturenames) - set(parameters)
        if 'model' in fixtures or item.get_closest_marker('real_model'):
            item.add_marker(pytest.mark.xdist_group('model'))
        elif 'taught_cat' in fixtures:
            item.add_marker(pytest.mark.xdist_group('taught_cat'))


@pytest.fixture(scope='session', autouse=True)
def own_cache(tmp_path_factory):
    """Give each worker an empty cache, which shares only the models with the user's."""
    users = cache_root()
    with pytest.MonkeyPatch.context() as patch:
        # Downloads would otherwise move with XDG_CACHE_HOME, and be repeated in each run.
        patch.setenv('HF_HOME', os.environ.get('HF_HOME', str(users.parent / 'huggingface')))
        patch.setenv('XDG_CACHE_HOME', str(tmp_path_factory.mktemp('cache')))
        (models := cache_root() / 'models').mkdir(parents=True)
        for prepared in users.glob('models/*'):
            (models / prepared.name).symlink_to(prepared)
        yield cache_root()


@pytest.fixture(autouse=True)
def _no_key_from_the_developer(monkeypatch):
    monkeypatch.delenv('VLM_HTTP_API_KEY', raising=False)


@pytest.fixture
def server():
    with closing(Server()) as running:
        yield running


@pytest.fixture
def connect(server):
    """Return a function that makes a loaded HTTP backend for the scripted server."""
    made = []

    def make(**values):
        made.append(make_backend(settings_of(**(server.parameters | values))))
        made[-1].load()
        return made[-1]

    yield make
    for backend in made:
        backend.close()


@pytest.fixture(scope='session')
def model():
    """The real default model. If it is not prepared, that is a failure."""
    with closing(make_backend(settings_of())) as backend:
        backend.load()
        yield backend


@pytest.fixture(scope='session')
def valid():
    """Return a function that checks a record against the published schema, and returns it."""
    validator = jsonschema.Draft7Validator(
        json.loads((ROOT / 'docs/record.schema.json').read_text())
    )

    def check(record):
        validator.validate(record)
        return record

    return check


@pytest.fixture
def robot():
    from support.robot import Robot

    with Robot() as session:
        yield session


@pytest.fixture
def cli(capfd):
    """Return a function that runs vlm-genai in this process, with keywords as -p assignments."""
    return partial(commands.in_this_process, capfd)


@pytest.fixture(scope='session')
def cli_process():
    """Like `cli`, in a new process: for tests of imports, and of what is read on import."""
    return commands.in_new_process


@pytest.fixture(scope='session')
def real_server(tmp_path_factory):
    from support.real_server import NAMED_URL, named_server, serving

    if NAMED_URL:
        yield named_server()
    else:
        with serving(tmp_path_factory.mktemp('server') / 'model') as parameters:
            yield parameters


@pytest.fixture(scope='session')
def taught_cat(tmp_path_factory):
    """The folder of a check that the real scout was taught, with no model."""
    from support.scenes import CAT, NO_MODEL, write_walk
    from vlm_genai_ros.offline.teaching.teach import teach

    folder = tmp_path_factory.mktemp('taught')
    walk, labels = write_walk(folder)
    teach([str(walk)], settings_of(**CAT, **NO_MODEL), folder / 'out', [labels])
    return folder / 'out'


@pytest.fixture(scope='session')
def pointed_cat(tmp_path_factory):
    """The folder of a check that the real scout was taught with points, on a rendered drive."""
    from support.drives import past_a_cat
    from vlm_genai_ros import Vlm

    folder, drive = (
        tmp_path_factory.mktemp('pointed'),
        past_a_cat(place=(3.5, -0.8, 0.6), seconds=9),
    )
    labels = drive.write_labels(folder / 'labels.csv', 'cat')
    check = {'question': 'Is there a cat?', 'second_opinion': False}
    Vlm(check_names=['cat'], checks={'cat': check}).teach(
        drive.write(folder / 'bag'), labels=labels, output=folder / 'out'
    )
    return folder / 'out'
