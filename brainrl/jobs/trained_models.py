"""The folder that a job writes once it has trained a network."""

import shutil
from pathlib import Path
from typing import Any

from torch import nn

from brainrl.report.curves import write_curves
from brainrl.storage.files import write_json
from brainrl.storage.models import ModelCard, save_model
from brainrl.storage.staging import staged_output


def write_trained(
    out: Path, card: ModelCard, network: nn.Module, metrics: dict[str, Any], checkpoints: Path
) -> None:
    with staged_output(out) as staging:
        write_json(staging / "metrics.json", metrics)
        write_curves(metrics["curves"], staging / "curves.png")
        save_model(
            staging, card, {name: tensor.cpu().numpy() for name, tensor in network.state_dict().items()}
        )
    shutil.rmtree(checkpoints)
