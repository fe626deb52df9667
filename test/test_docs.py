"""The docs and the example configurations say what the code does."""

import json
import re

import pytest

from support.pictures import ROOT
from vlm_genai_ros.settings.configuration import at_startup
from vlm_genai_ros.settings.fields import GROUPS, SPECS
from vlm_genai_ros.settings.params_file import read_params
from vlm_genai_ros.settings.specs import specs_of

PAGES = [ROOT / 'README.md', *sorted(ROOT.glob('docs/*.md'))]


def parameter_rows():
    groups = {
        f'{g}.<name>.{k}': s for g, kind in GROUPS.items() for k, s in specs_of(kind).items()
    }
    for name, spec in (SPECS | groups).items():
        default = 'empty' if spec.default in ('', (), None) else f'`{json.dumps(spec.default)}`'
        kind = spec.list_of if spec.is_list else spec.rule.describe()
        yield f'| `{name}` | {default} | {spec.help} | {kind} | {spec.cost.value} |'


def test_the_parameter_table_is_the_settings_class():
    lines = (ROOT / 'docs/parameters.md').read_text().splitlines()
    assert [line for line in lines if line.startswith('| `')] == list(parameter_rows())


def test_the_example_record_fits_the_schema_and_every_field_is_described(valid):
    page = (ROOT / 'docs/topics.md').read_text()
    valid(json.loads(re.search(r'```json\n(.*?)```', page, re.DOTALL)[1]))
    fields = json.loads((ROOT / 'docs/record.schema.json').read_text())['properties']
    assert [field for field in fields if not re.search(rf'`{field}[`.]', page)] == []


@pytest.mark.parametrize('page', PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r'\]\((?!http)([^)#]*)#?([^)]*)\)', page.read_text()):
        file = page.parent / target if target else page
        assert file.exists()
        headings = re.findall(r'^#+ (.*)', file.read_text(), re.MULTILINE) if anchor else []
        assert not anchor or anchor in [heading.lower().replace(' ', '-') for heading in headings]


@pytest.mark.parametrize('file', sorted(ROOT.glob('config/*.yaml')), ids=lambda file: file.name)
def test_each_configuration_loads_in_replay_and_in_the_node(file, robot, caplog):
    settings = at_startup(read_params(file))
    assert not caplog.text
    robot.vlm({}, '--params-file', file, '-p', 'autostart:=false')
    robot.diagnosis('not configured', 'vlm: model')
    assert [robot.get(n) for n in ('prompt', 'frame_rate')] == [
        settings.prompt,
        settings.frame_rate,
    ]
