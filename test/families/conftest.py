import pytest

from support.families import CACHE, EXACT, FAMILIES, Family, loaded


@pytest.fixture(
    scope='session',
    params=[pytest.param(name, marks=pytest.mark.xdist_group(name)) for name in FAMILIES],
)
def family(request, tmp_path_factory, own_cache):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv('XDG_CACHE_HOME', str(CACHE))
        made = Family(request.param, tmp_path_factory.mktemp(request.param))
        yield made
        made.close()


@pytest.fixture(scope='session')
def exact(family):
    """The backend on float32 weights. All tests use it in turn, as a node's cameras would."""
    with loaded(family.prepared('fp32'), pipeline_config=EXACT) as backend:
        yield backend


@pytest.fixture(scope='session')
def default(family):
    """The backend as a user gets it: int8 weights, and no options."""
    with loaded(family.prepared('int8')) as backend:
        yield backend
