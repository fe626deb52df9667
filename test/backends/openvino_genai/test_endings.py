from types import SimpleNamespace

import pytest

from vlm_genai_ros.backends.openvino_genai.results import read_results
from vlm_genai_ros.core.errors import BackendError


def test_a_generation_that_ends_in_a_tool_call_is_no_answer():
    results = SimpleNamespace(texts=['No'], finish_reasons=[SimpleNamespace(name='TOOL_CALL')])
    with pytest.raises(BackendError, match='did not end properly'):
        read_results(results, None, None, 'images', one_token=False)
