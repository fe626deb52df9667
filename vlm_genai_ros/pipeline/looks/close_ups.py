"""The looks at single things and events, for `about`, `describe` and second opinions."""

from dataclasses import replace

from vlm_genai_ros.core.boxes import WHOLE_PICTURE
from vlm_genai_ros.imaging.close_ups import close_up
from vlm_genai_ros.imaging.pictures import size_of
from vlm_genai_ros.pipeline.answering.look import Look, Reason
from vlm_genai_ros.pipeline.answering.scout import ScoutResult
from vlm_genai_ros.pipeline.looks.source import CameraSource
from vlm_genai_ros.settings.cameras_and_checks import Camera
from vlm_genai_ros.settings.fields import Settings
from vlm_genai_ros.things.inquiries import Inquiries
from vlm_genai_ros.things.inquiry import DESCRIPTION


class CloseUps(CameraSource):
    """The camera's `Inquiries` hold the frames, and say what is to be asked."""

    def __init__(self, camera: Camera, settings: Settings, inquiries: Inquiries) -> None:
        super().__init__(camera, settings)
        self._inquiries = inquiries

    def next_look(self) -> Look | None:
        """See `LookSource`."""
        if not (wanted := self._inquiries.next_close_up()):
            return None
        view = wanted.view
        frame = view.observation.frame
        region = self.camera.checks[wanted.spell.check].region or WHOLE_PICTURE
        if box := view.entry.box:
            region = close_up(box, size_of(frame.image, self.camera.rotation), view.is_outline)
        checks = dict(wanted.questions)
        prompt = checks.pop(DESCRIPTION).question if DESCRIPTION in checks else ''
        return Look(
            reason=Reason.CLOSE_UP,
            camera=replace(self.camera, prompt=prompt, checks=checks),
            frames=(frame,),
            scouted=ScoutResult(crops=dict.fromkeys(checks, region)),
            region=region,
            close_up=wanted,
            cancel=wanted.cancel,
        )

    def started(self, look: Look) -> None:
        """See `LookSource`."""
        assert look.close_up
        self._inquiries.started(look.close_up)

    def reset(self) -> None:
        """Do nothing, since the questions go when their events do."""
