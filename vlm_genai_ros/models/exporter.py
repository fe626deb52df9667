"""Converts a model with optimum-intel, which runs in an environment of its own."""

import os
import shlex
import shutil
import signal
import subprocess
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from vlm_genai_ros.core.errors import InputError
from vlm_genai_ros.models import environments, minicpm
from vlm_genai_ros.models.environments import Environment
from vlm_genai_ros.models.exporter_needs import COMMON, COMMON_SIZE, OWN_SIZE, PYTHONS, needs_of
from vlm_genai_ros.models.runtime import TELEMETRY_OFF
from vlm_genai_ros.models.store import LANGUAGE_MODEL

Report = Callable[[str], None]

# OpenVINO GenAI loads these families only in their makers' layout, and not in transformers' own.
_OTHER_LAYOUTS = {
    'internvl': 'OpenGVLab/InternVL3-2B',
    'phi4_multimodal': 'microsoft/Phi-4-multimodal-instruct',
}


def environment_for(model_type: str) -> Environment:
    """Return where a family's exporter runs. This installs nothing."""
    common = Environment(COMMON)
    own = needs_of(model_type).packages
    return Environment(own, common) if own else common


@dataclass(frozen=True)
class Export:
    """One conversion of a hub id or a folder."""

    model: str
    model_type: str
    weights: str
    trust_remote_code: bool

    def check(self) -> None:
        """Refuse what is sure to fail, before gigabytes are downloaded for it."""
        if example := _OTHER_LAYOUTS.get(self.model_type):
            raise InputError(
                f'OpenVINO GenAI cannot load the type {self.model_type}, which {self.model} has. '
                f"Take the model in its makers' own layout, such as {example}."
            )
        if needs_of(self.model_type).own_code and not self.trust_remote_code:
            raise InputError(
                f'{self.model} comes with code of its own, which the exporter must run. '
                'If you trust its makers, add --trust-remote-code.'
            )

    def announce(self, report: Report) -> None:
        """Say which packages are still to be downloaded."""
        own = environment_for(self.model_type)
        common = own.base or own
        if not common.is_ready:
            report(f'Will install the exporter and torch, {COMMON_SIZE}, in {common.folder}')
        if own.base and not own.is_ready:
            report(f'Will install {", ".join(own.packages)}, {OWN_SIZE}, in {own.folder}')

    def run(self, staging: Path, target: Path, report: Report) -> None:
        """Write the model to `staging`. `target` is for the advice on doing it by hand."""
        environment = environment_for(self.model_type)
        try:
            environment.make(PYTHONS, report)
        except InputError as error:
            status = self._run_installed(staging, target, error, report)
        else:
            report('Exporting with optimum-cli, which can take many minutes')
            # Without -I, a file in the current folder could take the place of a module.
            program = [str(environment.python), '-I', '-m', 'optimum.commands.optimum_cli']
            status = environments.run([*program, *self._arguments(staging)])
        if status or not (staging / LANGUAGE_MODEL).is_file():
            raise InputError(self._failure(status))
        if self.model_type == 'minicpmv':
            minicpm.mask_padding(staging)

    def _run_installed(self, staging: Path, target: Path, why: InputError, report: Report) -> int:
        """Fall back on the user's own exporter, on a machine where ours cannot be installed."""
        search = os.pathsep.join([str(Path(sys.executable).parent), os.environ.get('PATH', '')])
        program = shutil.which('optimum-cli', path=search)
        if program is None:
            packages = needs_of(self.model_type).packages
            raise InputError(
                f'The exporter cannot be installed. {why} Or run this in a venv on any machine:\n'
                f'  {shlex.join(["pip", "install", "optimum-intel", *packages])}\n'
                f'  {shlex.join(["optimum-cli", *self._arguments(target)])}'
            ) from None
        report(f'The exporter cannot be installed. {why} Exporting with {program} instead')
        variables = os.environ | TELEMETRY_OFF
        # That program may live in another environment, which the ROS wheels must set up anew.
        variables.pop('_ROS_WHEELS_BOOTSTRAP_COMPLETE', None)
        command = [program, *self._arguments(staging)]
        return subprocess.run(command, env=variables, stdout=2, check=False).returncode

    def _arguments(self, folder: Path) -> list[str]:
        arguments = ['export', 'openvino', '--model', self.model, '--task', 'image-text-to-text']
        arguments += ['--weight-format', self.weights]
        if self.trust_remote_code:
            arguments.append('--trust-remote-code')
        return [*arguments, str(folder)]

    def _failure(self, status: int) -> str:
        if status == -signal.SIGKILL:
            return f'The export of {self.model} was killed, most likely for lack of memory.'
        return f'optimum-cli made no vision-language model of {self.model}: see its output.'
