"""What other model families need, shown on the real pipeline with a tiny model made like them."""

import json
import shutil
from contextlib import closing

import pytest

from support import tiny_video_model
from support.pictures import ask, settings_of, solid
from support.questions import outcome_of
from vlm_genai_ros.backends import make_backend
from vlm_genai_ros.backends.openvino_genai.config import pipeline_properties
from vlm_genai_ros.backends.openvino_genai.template import Template
from vlm_genai_ros.models.runtime import import_quietly

# One worker, so that the tiny model is built once.
pytestmark = pytest.mark.xdist_group('families')
BODY = "{% for m in messages %}{{ m['content'] }}{% endfor %}:"
SHORT = {'generation_config': 'max_new_tokens=3,ignore_eos=true'}


class Spy:
    def __init__(self, pipeline):
        self.pipeline, self.calls = pipeline, []

    def __getattr__(self, name):
        return getattr(self.pipeline, name)

    def generate(self, message, **keywords):
        self.calls.append((message, keywords))
        return self.pipeline.generate(message, **keywords)


@pytest.fixture(scope='module')
def tiny(tmp_path_factory):
    return tiny_video_model.build(tmp_path_factory.mktemp('tiny'))


@pytest.fixture
def load(tiny, tmp_path_factory):
    """Return a function that loads it with a template, and a tokenizer that adds a start token."""

    def make(template=BODY, eos=0, **values):
        from tokenizers import Tokenizer, decoders, models, pre_tokenizers, processors
        from transformers import PreTrainedTokenizerFast

        folder = shutil.copytree(tiny, tmp_path_factory.mktemp('family') / 'model')
        symbols = ['</s>', *sorted(pre_tokenizers.ByteLevel.alphabet()), 'ab']
        symbols[1] = '<s>'
        core = Tokenizer(models.BPE({s: i for i, s in enumerate(symbols)}, [('a', 'b')]))
        core.pre_tokenizer, core.decoder = pre_tokenizers.ByteLevel(False), decoders.ByteLevel()
        core.add_special_tokens(['</s>', '<s>', '<image>', '<video>'])
        core.post_processor = processors.TemplateProcessing('<s> $A', special_tokens=[('<s>', 1)])
        tokenizer = PreTrainedTokenizerFast(
            tokenizer_object=core, bos_token='<s>', eos_token='</s>', pad_token='</s>'
        )
        tokenizer.chat_template = template
        convert = import_quietly('openvino_tokenizers').convert_tokenizer
        both = convert(tokenizer, with_detokenizer=True)
        for name, model in zip(('tokenizer', 'detokenizer'), both, strict=True):
            import_quietly('openvino').save_model(model, folder / f'openvino_{name}.xml')
        (folder / 'generation_config.json').write_text(json.dumps({'eos_token_id': eos}))
        backend = make_backend(settings_of(model_path=str(folder), **values))
        backend.load()
        backend._pipeline = Spy(backend._pipeline)
        return closing(backend)

    return make


def test_a_start_token_is_given_once(load):
    with load('{{ bos_token }}' + BODY) as backend:
        ours = ask(backend, [solid('red')], **SHORT).metrics['num_input_tokens']
        backend._template = Template()
        assert ask(backend, [solid('red')], **SHORT).metrics['num_input_tokens'] == ours + 1


def test_reasoning_that_the_template_opened_and_the_limit_cut_is_no_caption(load):
    with load(BODY + '<think>\n') as backend:
        outcome = outcome_of(backend, prompt='What?', **SHORT)
    assert outcome.result is None
    assert 'only reasoning. It reached the token limit' in outcome.error


def test_phi_3_ends_at_its_tokenizers_end_token(load):
    with load(eos=7) as backend:
        backend._type = 'phi3_v'
        ask(backend, [solid('red')], **SHORT)
        assert backend._pipeline.calls[0][1]['generation_config'].stop_token_ids == {0, 7}


def test_an_npu_gets_a_clip_outside_a_chat_and_no_cpu_threads(load):
    with load() as backend:
        backend._on_npu = True
        ask(backend, [solid('red')], **SHORT)
        clips = [ask(backend, [solid('red')] * 2, vision_mode='video', **SHORT) for _ in range(2)]
        assert [type(call[0]) is str for call in backend._pipeline.calls] == [False, True, True]
    assert clips[0].presented_as == 'video'
    assert clips[0].metrics['num_input_tokens'] == clips[1].metrics['num_input_tokens']
    assert 'INFERENCE_NUM_THREADS' not in pipeline_properties(
        settings_of(device='NPU', cpu_threads=2), shares_prefixes=True
    )


def test_an_unproven_family_shares_nothing_and_loads_without_paged_attention(load, monkeypatch):
    genai, given = import_quietly('openvino_genai'), []
    real = genai.VLMPipeline

    def as_on_arm(*arguments, **properties):
        given.append(properties)
        if 'scheduler_config' in properties:
            raise RuntimeError('Continuous batching backend requires PagedAttention')
        return real(*arguments, **properties)

    monkeypatch.setattr(genai, 'VLMPipeline', as_on_arm)
    with load() as backend:
        replies = [ask(backend, [solid('red')], **SHORT) for _ in range(3)]
        assert not backend._histories
    assert len({(reply.text, reply.confidence) for reply in replies}) == 1
    assert not given[0]['scheduler_config'].enable_prefix_caching
    assert given[1] == {'ATTENTION_BACKEND': 'SDPA'}
