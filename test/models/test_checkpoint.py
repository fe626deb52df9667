import ml_dtypes
import numpy as np
import pytest
from safetensors.numpy import save_file

from vlm_genai_ros.core.errors import InputError
from vlm_genai_ros.models.checkpoint import Checkpoint


@pytest.mark.parametrize('kind', [np.float32, np.float16, ml_dtypes.bfloat16])
def test_every_precision_reads_as_float32(tmp_path, kind):
    save_file({'w': np.array([[1.5, -2]], kind)}, tmp_path / 'model.safetensors')
    values = Checkpoint(tmp_path)['w']
    assert (values.dtype, values.tolist()) == (np.float32, [[1.5, -2]])


def test_a_shard_that_is_cut_short_is_named(tmp_path):
    path = tmp_path / 'model.safetensors'
    save_file({'w': np.zeros(99, np.float32)}, path)
    path.write_bytes(path.read_bytes()[:-9])
    with pytest.raises(InputError, match=r'model\.safetensors is damaged or cut short'):
        Checkpoint(tmp_path)
