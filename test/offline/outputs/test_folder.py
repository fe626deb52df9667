import errno
import json
from contextlib import suppress
from pathlib import Path

import pytest

from vlm_genai_ros.core.errors import InputError
from vlm_genai_ros.offline.outputs.folder import OutputFolder


def replacing(path, is_input=lambda path: False):
    return OutputFolder(path, 'evaluate', is_input).replacing(['report.html', 'scores.json'])


def write(draft, name):
    (draft / 'scores.json').write_text(json.dumps({'runs': [{'name': name}]}))
    for file in ('report.html', f'{name}.jsonl', f'{name}.params.yaml'):
        (draft / file).write_text(name)


def finish(folder, name):
    with replacing(folder) as draft:
        write(draft, name)
    return contents(folder)


def contents(folder):
    return {file.name: file.read_text() for file in folder.glob('[!.]*')}


def test_a_full_disk_leaves_the_old_results(tmp_path):
    old = finish(tmp_path, 'old')
    with pytest.raises(InputError, match=f'{tmp_path}.*No space'), replacing(tmp_path) as draft:
        write(draft, 'new')
        raise OSError(errno.ENOSPC, 'No space left on device')
    assert (contents(tmp_path), draft.exists()) == (old, False)


def test_a_second_evaluation_is_refused_and_harms_nothing(tmp_path):
    with replacing(tmp_path) as draft:
        write(draft, 'first')
        with pytest.raises(InputError, match='Another evaluate'):
            finish(tmp_path, 'second')
    assert contents(tmp_path)['report.html'] == 'first'


@pytest.mark.parametrize('steps', range(12))
def test_scores_never_stand_beside_another_runs_files(tmp_path, monkeypatch, steps):
    whole = {name: finish(tmp_path / name, name) for name in ('old', 'new', 'last')}
    left = iter(range(steps))

    def dying(change):
        def changed(*arguments, **options):
            if next(left, None) is None:
                raise KeyboardInterrupt
            return change(*arguments, **options)

        return changed

    with monkeypatch.context() as patch, suppress(KeyboardInterrupt):
        for name in ('replace', 'unlink'):
            patch.setattr(Path, name, dying(getattr(Path, name)))
        finish(tmp_path / 'old', 'new')
    found = contents(tmp_path / 'old')
    assert 'scores.json' not in found or found in whole.values()
    assert finish(tmp_path / 'old', 'last') == whole['last']


@pytest.mark.parametrize('after_a_run', [False, True])
def test_a_file_that_somebody_else_wrote_or_changed_stays(tmp_path, after_a_run):
    if after_a_run:
        finish(tmp_path, 'old')
    (tmp_path / 'report.html').write_text('mine')
    before = contents(tmp_path)
    with pytest.raises(InputError, match=r'report\.html, which vlm-genai did not write'):
        finish(tmp_path, 'new')
    assert contents(tmp_path) == before


def test_an_input_stays_though_the_verb_wrote_it(tmp_path):
    before = finish(tmp_path, 'a')
    with (
        pytest.raises(InputError, match='overwrite the input'),
        replacing(tmp_path, lambda path: path.name == 'a.params.yaml') as draft,
    ):
        write(draft, 'a')
    assert contents(tmp_path) == before
