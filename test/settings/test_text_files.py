import pytest

from vlm_genai_ros.core.errors import InputError
from vlm_genai_ros.settings.text_files import read_text

WESTERN = ['Décris la scène.', 'Café?', 'à gauche', 'Is it 30 °C?', 'It\u2019s open?', 'Größe?']
ANY = ['', 'ok?', '👍🚪?', '{{{$$%%^^&&**}}}|||~~~', 'é日Ж☃→∑ñ', '# coding: cp1251\né', *WESTERN]
CASES = [
    *((text, name) for text in ANY for name in ('utf-8', 'utf-8-sig', 'utf-16')),
    *((text, 'cp1252') for text in WESTERN),
]


def test_texts_come_back_as_they_were_typed(tmp_path):
    for text, encoding in CASES:
        (tmp_path / 'p').write_bytes(text.encode(encoding))
        assert read_text(tmp_path / 'p') == text, encoding


@pytest.mark.parametrize(('encoding', 'warns'), [('utf-8', False), ('cp1252', True)])
def test_a_guess_is_named(tmp_path, caplog, encoding, warns):
    (tmp_path / 'p').write_bytes('Décris la scène.'.encode(encoding))
    read_text(tmp_path / 'p')
    assert ('read as windows-1252' in caplog.text) == warns


@pytest.mark.parametrize(
    'data', ['No mark'.encode('utf-16-le'), b'\x89PNG\r\n\x1a\n\0\0\0\0', bytes(64)]
)
def test_other_bytes_are_refused(tmp_path, data):
    (tmp_path / 'p').write_bytes(data)
    with pytest.raises(InputError, match='Save it as UTF-8'):
        read_text(tmp_path / 'p')
