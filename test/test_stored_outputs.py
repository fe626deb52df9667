"""What the commands of an earlier release wrote still works. The files in `stored` never change.

| In `stored` | Written by |
|---|---|
| `evaluate_v1` | `evaluate` on `colours`, with a yes-or-no check and one with three choices |
| `evaluate_v1_tuned` | `evaluate` on four such pictures, with a tuned file, less its cache |
| `evaluate_v2` | The same as `evaluate_v1`, with schema 2 |
| `evidence_v1` | `replay` on `colours` |
| `evidence_v2` | The same, with its event |
| `events_v1`, `things_v1` | `events` and `things --since` on `support.rounds`, less their pages |
| `teach_v3` | `teach` with boxes, on three pictures of `support.lamps` |
| `teach_v2` | `teach` with points, on a drive of `support.drives` |
| `teach_v1` | `teach` on the walk of `support.scenes` |
| `embeddings_v1` | `replay` on its `cat.png`, with `teach_v1` |
"""

import errno
import json
import shutil
import sqlite3
import time
from contextlib import closing

import pytest
from PIL import Image

from support.drives import past_a_cat
from support.lamps import lamps
from support.pictures import ROOT, frame, settings_of, solid
from support.server import Server
from vlm_genai_ros.core.boxes import matches
from vlm_genai_ros.models.store import SCOUT_MODEL, cache_root
from vlm_genai_ros.offline.recordings.embedding_cache import CachedEncoder
from vlm_genai_ros.sources import load_image

STORED = ROOT / 'test/stored'
# Cached answers belong to a server's address, so the scripted one has to be where it was.
PORT = 28461
# `teach` wrote the absolute path of its output folder.
TAUGHT_INTO = '/tmp/robot/taught'
RED = {'check_names': '[red]', 'checks__red__question': 'Is it red?'}
# These depend on the machine's speed, or are estimates whose method may improve.
NOT_KEPT = {'latency_ms', 'seconds_per_chunk', 'live_dropped_chunks', 'live', 'intervals'}


def lines(text):
    return [json.loads(line) for line in text.splitlines()]


def assert_holds(new, old, where=''):
    """Every stored value is still there under its name. More may have been added."""
    if isinstance(old, dict):
        for key in old.keys() - NOT_KEPT:
            assert_holds(new[key], old[key], f'{where}.{key}')
    else:
        assert new == old, where


@pytest.fixture
def same_server():
    deadline = time.monotonic() + 300
    while True:
        try:
            server = Server(PORT)
            break
        except OSError as error:
            # Another run of these tests may have the port for a moment.
            if error.errno != errno.EADDRINUSE or time.monotonic() > deadline:
                raise
            time.sleep(0.1)
    with closing(server):
        yield server


@pytest.fixture
def evaluate(cli, same_server, tmp_path, monkeypatch):
    """Return a function that evaluates again, into a copy of a stored output folder."""
    monkeypatch.chdir(STORED)

    def run(params_file, stored='evaluate_v1'):
        shutil.copytree(STORED / stored, tmp_path / 'out', dirs_exist_ok=True)
        arguments = ('--labels', 'colours.labels.csv', '--params-file', params_file)
        done = cli('evaluate', 'colours', *arguments, '--output', tmp_path / 'out')
        assert done.returncode == 0, done.stderr
        run.stderr = done.stderr
        return json.loads((tmp_path / 'out/scores.json').read_text())['runs']

    return run


@pytest.fixture
def taught(tmp_path):
    """The stored parameter file, with its taught file where it says."""
    params = shutil.copytree(STORED / 'teach_v1', tmp_path / 'taught') / 'params.yaml'
    params.write_text(params.read_text().replace(TAUGHT_INTO, str(params.parent)))
    return params


def test_an_evaluation_is_repeated_from_its_cache_with_the_same_records_and_scores(
    evaluate, same_server, tmp_path, valid
):
    old = STORED / 'evaluate_v1'
    (run,) = evaluate(shutil.copy(old / 'default.params.yaml', tmp_path / 'default.yaml'))
    assert same_server.count == 0
    (stored,) = json.loads((old / 'scores.json').read_text())['runs']
    for figures in stored['checks'].values():
        # The manual never had it, and the baseline now goes by an interval.
        del figures['baseline']['p_value']
    assert_holds(run['checks'], stored['checks'])
    records = lines((tmp_path / 'out/default.jsonl').read_text())
    for record, before in zip(records, lines((old / 'default.jsonl').read_text()), strict=True):
        assert_holds(valid(record), valid(before))
    assert [r['checks']['colour']['state'] for r in records] == ['red', 'green', 'blue']


def test_a_new_evaluation_replaces_the_stored_runs_files_and_no_other(evaluate, tmp_path):
    (tmp_path / 'out').mkdir()
    (tmp_path / 'out/mine.jsonl').touch()
    evaluate(shutil.copy(STORED / 'evaluate_v1/default.params.yaml', tmp_path / 'other.yaml'))
    assert {file.name for file in tmp_path.glob('out/*.jsonl')} == {'mine.jsonl', 'other.jsonl'}


@pytest.mark.parametrize('stored', ['evaluate_v1', 'evaluate_v1_tuned'])
def test_results_of_schema_1_are_set_aside_whole(evaluate, tmp_path, stored):
    evaluate(
        shutil.copy(STORED / stored / 'default.params.yaml', tmp_path / 'default.yaml'), stored
    )
    results = [file for file in (STORED / stored).glob('[!.]*') if file.name != 'cache.sqlite']
    aside = tmp_path / 'out/schema-1'
    assert {f.name: f.read_bytes() for f in aside.iterdir()} == {
        f.name: f.read_bytes() for f in results
    }
    assert json.loads((tmp_path / 'out/scores.json').read_text())['schema'] == 2
    assert str(aside) in evaluate.stderr


def test_a_tuned_file_can_be_evaluated_where_it_is(evaluate, tmp_path):
    tuned = tmp_path / 'out/default.tuned.yaml'
    (run,) = evaluate(tuned, stored='evaluate_v1_tuned')
    assert run['checks']['red']['threshold'] == 0.5
    assert tuned.read_bytes() == (STORED / 'evaluate_v1_tuned' / tuned.name).read_bytes()


def test_an_evaluation_of_schema_2_is_repeated_in_its_folder(evaluate, same_server, tmp_path):
    old = STORED / 'evaluate_v2'
    given = shutil.copy(old / 'default.params.yaml', tmp_path / 'default.yaml')
    (run,) = evaluate(given, stored=old.name)
    (stored,) = json.loads((old / 'scores.json').read_text())['runs']
    assert_holds(run['checks'], stored['checks'])
    assert same_server.count == 0
    assert not (tmp_path / 'out/schema-1').exists()


@pytest.mark.parametrize(('room', 'is_kept'), [(2.5, True), (1.5, False)])
def test_evidence_counts_towards_the_limit_and_stays_while_there_is_room(
    cli, server, tmp_path, valid, room, is_kept
):
    folder = shutil.copytree(STORED / 'evidence_v1', tmp_path / 'evidence')
    old = {file.name: file.read_bytes() for file in folder.iterdir()}
    (record,) = (valid(json.loads(file.read_text())) for file in folder.glob('*.json'))
    assert record['evidence'] in old
    limit = room * sum(map(len, old.values())) / 1e6
    values = RED | server.parameters | {'evidence_path': folder, 'evidence_max_mb': limit}
    alert = lines(cli('replay', STORED / 'colours', **values).stdout)[0]
    now = {file.name: file.read_bytes() for file in folder.iterdir()}
    assert {name: now[name] for name in now.keys() & old.keys()} == (old if is_kept else {})
    assert alert['evidence'] in now.keys() - old.keys()


def test_the_parameters_from_teach_run_their_check_with_no_model(cli, taught, valid):
    for photo, state in (('cat', 'yes'), ('rocket', 'no')):
        (record,) = lines(cli('replay', f'sample:{photo}', '--params-file', taught).stdout)
        assert (valid(record)['by'], record['checks']['cat']['state']) == ('scout', state)


def test_a_check_that_was_taught_with_points_still_finds_its_thing(cli, tmp_path):
    rgb, (x, y) = past_a_cat().view(3)
    Image.fromarray(rgb).save(tmp_path / 'frame.png')
    params = STORED / 'teach_v2/params.yaml'
    (record,) = lines(cli('replay', tmp_path / 'frame.png', '--params-file', params).stdout)
    left, top, right, bottom = record['checks']['cat']['box']
    assert left < x < right and top < y < bottom and right - left < 0.3


def test_a_check_that_was_taught_with_boxes_still_finds_each_thing(cli, tmp_path):
    rgb, truth = lamps(100, ['red', 'green', 'red'])
    Image.fromarray(rgb).save(tmp_path / 'frame.png')
    params = STORED / 'teach_v3/params.yaml'
    (record,) = lines(cli('replay', tmp_path / 'frame.png', '--params-file', params).stdout)
    boxes = [each['box'] for each in record['checks']['lamp']['boxes']]
    assert sorted(matches(boxes, truth)) == [0, 1, 2]


@pytest.fixture
def hollow_scout(tmp_path, monkeypatch, own_cache):
    """The encoder of a new cache folder. It has no weights, so it can only answer from a cache."""
    monkeypatch.setenv('XDG_CACHE_HOME', str(tmp_path / 'cache'))
    (prepared,) = own_cache.glob(f'models/*/{SCOUT_MODEL}')
    (folder := cache_root() / 'models' / prepared.parent.name).mkdir(parents=True)
    weights = prepared.with_suffix('.bin')
    for part in set(prepared.parent.iterdir()) - {weights}:
        (folder / part.name).symlink_to(part)
    (folder / weights.name).write_bytes(bytes(1000))
    with closing(CachedEncoder(settings_of())) as encoder:
        yield encoder


def test_embeddings_are_looked_for_under_the_keys_that_were_stored(hollow_scout):
    picture = hollow_scout.picture(frame(0, solid('red', *hollow_scout.size)), 0)
    assert hollow_scout.key_of(picture) == 'a77c3f02ab1cbd0445dac5d6dd151e90'


def test_an_answer_comes_from_the_stored_embedding(cli, taught, hollow_scout):
    file = shutil.copy(STORED / 'embeddings_v1/embeddings-1.sqlite', cache_root())
    # A key holds the size of the weights and the resized pixels, and both differ between CPUs.
    cat = frame(0, load_image(STORED / 'embeddings_v1/cat.png'))
    key = hollow_scout.key_of(hollow_scout.picture(cat, 0))
    with closing(sqlite3.connect(file, isolation_level=None)) as database:
        database.execute('UPDATE embeddings SET key = ?, seconds = 1234', [key])
    done = cli('replay', STORED / 'embeddings_v1/cat.png', '--params-file', taught)
    (record,) = lines(done.stdout)
    assert record['checks']['cat']['probability'] == pytest.approx(0.9961, abs=1e-4)
    assert 'works without it' not in done.stderr
    with closing(sqlite3.connect(file)) as database:
        assert database.execute('SELECT seconds FROM embeddings').fetchall() == [(1234,)]
