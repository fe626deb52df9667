import pytest

from vlm_genai_ros.models.store import cache_root


@pytest.mark.parametrize(('variable', 'folder'), [('', '.cache'), ('{}/fast', 'fast')])
def test_the_cache_stays_where_users_have_their_models(tmp_path, monkeypatch, variable, folder):
    monkeypatch.setenv('HOME', str(tmp_path))
    monkeypatch.setenv('XDG_CACHE_HOME', variable.format(tmp_path))
    assert cache_root() == tmp_path / folder / 'vlm_genai_ros'


def test_a_tilde_in_the_cache_variable_names_no_folder(tmp_path, monkeypatch):
    monkeypatch.setenv('HOME', str(tmp_path))
    monkeypatch.setenv('XDG_CACHE_HOME', '~/.cache')
    assert cache_root() == tmp_path / '.cache/vlm_genai_ros'
