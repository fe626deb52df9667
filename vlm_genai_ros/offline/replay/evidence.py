"""The evidence of an offline run."""

from vlm_genai_ros.core.errors import InputError
from vlm_genai_ros.offline.outputs.files import IsInput
from vlm_genai_ros.settings.fields import Settings
from vlm_genai_ros.things.evidence import Evidence
from vlm_genai_ros.things.evidence_folder import EvidenceFolder


def open_evidence(settings: Settings, is_input: IsInput) -> Evidence | None:
    """Return what saves into `evidence_path`, if that is set and is no source."""
    if not settings.evidence_path:
        return None
    folder = EvidenceFolder(settings.evidence_path, 'replay')
    if is_input(folder.path / 'any.jpg'):
        raise InputError(f'The evidence would add to the source {settings.evidence_path}.')
    evidence = Evidence()
    evidence.configure(folder, settings.evidence_max_mb)
    return evidence
