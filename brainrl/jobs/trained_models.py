"""What every job that trains a network does with its output folder."""

import shutil
from pathlib import Path
from typing import Any

from torch import nn

from brainrl.errors import InputError
from brainrl.files import staged_output, write_json
from brainrl.modelstore import SHIPPED, ModelCard, refuse_replacing_model, save_model
from brainrl.report.curves import write_curves


def check_model_folder(out: Path, command: str, builds_on: Path | None = None) -> None:
    """Fail before training if it would replace a model, such as the one that it `builds_on`."""
    if out.resolve().is_relative_to(SHIPPED.resolve()) or (
        builds_on and out.resolve() == builds_on.resolve()
    ):
        raise InputError(f"{out}: training would replace the model in this folder; choose another")
    refuse_replacing_model(out, command)


def write_trained(
    out: Path, card: ModelCard, network: nn.Module, metrics: dict[str, Any], checkpoints: Path
) -> None:
    with staged_output(out) as staging:
        write_json(staging / "metrics.json", metrics)
        write_curves(metrics["curves"], staging / "curves.png")
    save_model(out, card, {name: tensor.cpu().numpy() for name, tensor in network.state_dict().items()})
    shutil.rmtree(checkpoints)
