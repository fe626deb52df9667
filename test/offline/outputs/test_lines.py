import resource

import pytest

from vlm_genai_ros.offline.outputs.lines import RecordFile, write_line


def test_a_full_disk_leaves_whole_lines(tmp_path):
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    with RecordFile(tmp_path / 'out.jsonl', lambda path: False).open() as file:
        resource.setrlimit(resource.RLIMIT_FSIZE, (15, before[1]))
        try:
            write_line(file, 'a' * 9)
            with pytest.raises(OSError, match='too large'):
                write_line(file, 'b' * 9)
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, before)
    assert (tmp_path / 'out.jsonl').read_text() == 'a' * 9 + '\n'
