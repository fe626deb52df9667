"""Changes that come while the first model loads."""

import pytest

from support.pictures import settings_of
from support.rig import FakeModel
from vlm_genai_ros.pipeline.schedule.loading import ModelHost
from vlm_genai_ros.settings.configuration import changed

GOOD = settings_of(model_path='good')


@pytest.mark.parametrize('during', [True, False], ids=['during', 'just before'])
@pytest.mark.parametrize(
    ('change', 'model', 'problem'),
    [
        ({'model_path': 'broken'}, 'good', 'It is broken.'),
        ({'backend': 'openai-http'}, 'good', 'needs http_server_url'),
        ({'model_path': 'other'}, 'other', ''),
    ],
)
def test_a_bad_change_does_not_cost_the_first_model(during, change, model, problem):
    made = []

    def make(settings):
        made.append(FakeModel(settings))
        if during and len(made) == 1:
            host.want(changed(GOOD, change))
        return made[-1]

    host = ModelHost(make)
    host.want(GOOD if during else changed(GOOD, change))
    host.load_first(GOOD)
    assert (host.backend.model, host.loading, bool(host.problem)) == (model, False, bool(problem))
    assert problem in host.problem
    assert [each for each in made if not each.closed] == [host.backend]
    assert [each.model for each in made].count('good') <= 1


def test_a_first_model_that_fails_is_tried_once():
    made, broken = [], settings_of(model_path='broken')
    host = ModelHost(lambda settings: made.append(settings) or FakeModel(settings))
    host.want(broken)
    host.load_first(broken)
    assert (host.backend, len(made)) == (None, 1)
