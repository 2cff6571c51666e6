"""The steps that every training shares: its command, its folder, its checkpoints, its card and its files."""

import shlex
import shutil
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
from torch import nn

from brainrl.presets import Settings
from brainrl.progress import Progress
from brainrl.report.plots import write_curves
from brainrl.rl.training import TrainingRun, checkpoint_folder
from brainrl.storage.files import METRICS_FILE, Folder, write_json
from brainrl.storage.models import TERMS, ModelCard, check_model_folder, save_model
from brainrl.storage.staging import check_writable, staged_output


class ModelTraining:
    """Make it before any slow step: it refuses the folder of another model, such as the one it `builds_on`.

    The command goes on the card, which is passed on to others, so `options` has placeholders for folders.
    Its words keep their order, since the same command may train into its own folder again.
    """

    def __init__(
        self,
        task: str,
        out: Folder,
        preset: str | Path,
        seed: int,
        credit: str | None,
        progress: Progress,
        *,
        steps_scale: float = 1.0,
        before_scale: Iterable[str] = (),
        options: Iterable[str] = (),
        builds_on: Path | None = None,
    ) -> None:
        self.task, self.out, self.seed, self.progress = task, Path(out), seed, progress
        self.credit, self.steps_scale = credit or "Cases of the user", steps_scale
        words = [
            f"brainrl train {task} DATA --out DIR --preset {shlex.quote(Path(preset).name)} --seed {seed}"
        ]
        words += [*before_scale, *[f"--steps-scale {steps_scale:g}"] * (steps_scale != 1), *options]
        self.command = " ".join(words)
        self._checkpoints: Path | None = None
        check_model_folder(self.out, self.command, builds_on)
        check_writable(self.out)

    def start(
        self, settings: Settings, inputs: Iterable[Path], *identity: str, scale: float = 1
    ) -> TrainingRun:
        """Resumes, unless the settings, a file of `inputs` or anything else in `identity` has changed."""
        identity = (self.command, settings.model_dump_json(), *identity)
        self._checkpoints = checkpoint_folder(self.out, identity, inputs)
        return TrainingRun(self._checkpoints, self.seed, self.steps_scale * scale, self.progress)

    def save(
        self,
        weights: nn.Module | Mapping[str, np.ndarray],
        metrics: dict[str, Any],
        *,
        counts: str,
        earlier_data: str = "",
        write_more: Callable[[Path], object] = lambda folder: None,
        input_files: Iterable[Path] = (),
        **card: Any,
    ) -> None:
        """`card` has the fields of `ModelCard` that only the task knows. `metrics` must name no case."""
        if isinstance(weights, nn.Module):
            weights = {name: tensor.cpu().numpy() for name, tensor in weights.state_dict().items()}
        earlier = f" Fine-tuned from a model trained on: {earlier_data}" * bool(earlier_data)
        card |= {"name": self.out.resolve().name, "data": f"{self.credit} ({counts}).{earlier}"}
        with staged_output(self.out, input_files) as staging:
            write_json(staging / METRICS_FILE, metrics)
            write_curves(metrics["curves"], staging / "curves.png")
            write_more(staging)
            shared = {"task": self.task, "command": self.command, "seed": self.seed, "terms": TERMS}
            save_model(staging, ModelCard(**shared, **card), weights)
        if self._checkpoints:
            shutil.rmtree(self._checkpoints)
