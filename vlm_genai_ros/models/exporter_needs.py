"""What optimum-intel's exporter needs for each `model_type`."""

from dataclasses import dataclass

# Every family gets these. OpenVINO is the oldest that the node accepts, so it loads the result.
COMMON = (
    'optimum-intel==2.4.0',
    'nncf==3.4.0',
    'openvino==2026.4.1',
    'openvino-tokenizers==2026.4.1.0',
    'torch==2.14.1',
    'torchvision==0.29.1',
    'transformers==5.15.1',
)
# The Pythons that have wheels of all those, oldest first.
PYTHONS = ('3.11', '3.12', '3.13', '3.14')
COMMON_SIZE = 'about 3 GB to download and 6 GB on disk'
OWN_SIZE = 'about 100 MB'


@dataclass(frozen=True)
class Needs:
    """`packages` take the place of the common ones. `own_code` comes with the weights."""

    packages: tuple[str, ...] = ()
    own_code: bool = False


# What the code that comes with these models imports.
_IMPORTS = ('einops<0.9', 'sentencepiece<0.3', 'timm<1.1')
_PHI_4_IMPORTS = ('backoff<3', 'peft==0.17.1', 'soundfile<0.15')
# The exporter refuses any transformers outside a narrow range for each of these.
_NEEDS = {
    'internvl_chat': Needs(('transformers==4.53.3', *_IMPORTS), own_code=True),
    'llava-qwen2': Needs(('transformers==4.53.3', *_IMPORTS), own_code=True),
    'llava_next_video': Needs(('transformers==4.57.6',)),
    'minicpmv': Needs(('transformers==4.57.6', *_IMPORTS), own_code=True),
    'phi3_v': Needs(('transformers==4.53.3', *_IMPORTS), own_code=True),
    'phi4mm': Needs(('transformers==4.51.3', *_PHI_4_IMPORTS), own_code=True),
}


def needs_of(model_type: str) -> Needs:
    """Return what a family needs beyond the common packages."""
    return _NEEDS.get(model_type, Needs())
