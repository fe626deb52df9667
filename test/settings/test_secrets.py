import html
import json
from urllib.parse import quote, quote_plus

import pytest
from hypothesis import given
from hypothesis import strategies as st

from support.pictures import settings_of
from vlm_genai_ros.core.errors import InputError
from vlm_genai_ros.settings.configuration import changed, flatten
from vlm_genai_ros.settings.params_file import read_params
from vlm_genai_ros.settings.secrets import secrets_of, shown_body, shown_url, without_secrets

SECRETS = {
    'http_server_url': 'http://h/v1?tenant=hush1&api-version=2024-10-21',
    'http_extra_body': '{"extra_headers": {"X-Org": "hush2"}, "api_key": "hush3", "top_k": 3}',
    'http_api_key': 'hush4',
}


@pytest.mark.parametrize(
    ('query', 'shown'),
    [
        ('a=1&b=x%2By==', 'a=<hidden>&b=<hidden>'),
        ('bare', '<hidden>'),
        ('YmFyZQ==', '<hidden>'),
        ('api-version=1;key=x', 'api-version=<hidden>'),
        ('api-version=2024-10-21&sig=x', 'api-version=2024-10-21&sig=<hidden>'),
    ],
)
def test_no_query_value_is_shown(query, shown):
    assert shown_url(f'http://h/v1?{query}') == f'http://h/v1?{shown}'


def test_an_extra_body_shows_all_but_its_secrets():
    plain = '{"reasoning_effort":"low", "stop_token_ids":[2], "model":"Qwen/Qwen2.5-VL-7B"}'
    assert shown_body(plain) == plain
    body = '{"user": "r1", "metadata": {"x": ["sk-a", "0123456789abcdef"]}}'
    assert shown_body(body) == '{"user": "r1", "metadata": {"x": ["<hidden>", "<hidden>"]}}'


def test_parameters_hold_no_secret_and_loading_their_dump_loses_none():
    settings = settings_of(**SECRETS)
    dump = flatten(settings)
    assert 'hush' not in str(dump)
    assert changed(settings, {name: dump[name] for name in SECRETS}) == settings


@given(st.text('ab1+/=&"\\<%é ', min_size=4, max_size=12).map(lambda text: f'k{text}z'))
def test_a_secret_is_found_however_it_is_escaped(secret):
    secrets = secrets_of(f'http://h?x={quote(secret, safe="")}', '')
    forms = (secret, quote(secret), quote_plus(secret), html.escape(secret))
    for form in (*forms, json.dumps(secret)[1:-1].replace('/', '\\/')):
        assert without_secrets(f'No {form}.', secrets, 3) == 'No <hidden>.'


@pytest.mark.parametrize(
    'line', ['http_api_key:{}: x', 'http_api_key {}: x', 'http_api_key={}: x']
)
def test_a_key_that_ran_into_its_name_is_not_shown(tmp_path, line):
    key = 'sk-a1b2c3'
    (tmp_path / 'p.yaml').write_text(f'vlm:\n  ros__parameters:\n    {line.format(key)}\n')
    with pytest.raises(InputError, match='http_api_key') as raised:
        read_params(tmp_path / 'p.yaml')
    assert key not in str(raised.value)


@pytest.mark.parametrize(
    ('path', 'shown'),
    [
        ('/sk-abc/v1', '/<hidden>/v1'),
        ('/key/hunter/v1', '/key/<hidden>/v1'),
        ('/v1/0123456789abcdef0123/openai', '/v1/<hidden>/openai'),
        ('/openai/deployments/gpt-4o-2024-08-06', '/openai/deployments/gpt-4o-2024-08-06'),
    ],
)
def test_a_key_in_the_path_is_hidden(path, shown):
    host = 'https://a1b2c3d4e5f6g7h8i9.example'
    assert shown_url(host + path) == host + shown
