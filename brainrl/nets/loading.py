"""A model folder as a network on a device."""

from collections.abc import Callable, Hashable
from functools import lru_cache
from pathlib import Path
from typing import TypeVar, cast

import torch
from pydantic import ValidationError
from torch import nn

from brainrl.devices import choose_device
from brainrl.errors import InputError
from brainrl.presets import Settings
from brainrl.storage.models import CARD_FILE, ModelCard, read_card, read_weights

Network = TypeVar("Network", bound=nn.Module)


def load_network(
    folder: Path,
    task: str,
    schema: type[Settings],
    build: Callable[..., Network],
    device: str,
    *more: Hashable,
) -> tuple[Network, ModelCard]:
    """`build` makes the network from the card's settings and `more`.

    Calls share the network: copy it to train it.
    """
    card, modified = read_card(folder, task), (folder / CARD_FILE).stat().st_mtime_ns
    return cast(
        Network, _loaded(folder.resolve(), modified, schema, build, choose_device(device), more)
    ), card


@lru_cache(maxsize=6)
def _loaded(
    folder: Path,
    _modified: int,
    schema: type[Settings],
    build: Callable[..., nn.Module],
    device: torch.device,
    more: tuple[Hashable, ...],
) -> nn.Module:
    try:
        network = build(schema.model_validate(read_card(folder).settings), *more)
        network.load_state_dict({name: torch.tensor(array) for name, array in read_weights(folder).items()})
    except (ValidationError, RuntimeError) as error:
        raise InputError("the model is damaged, its weights do not fit its card", about=folder) from error
    if not all(tensor.isfinite().all() for tensor in network.parameters()):
        raise InputError("the model is damaged, some of its weights are not numbers", about=folder)
    return network.to(device).eval()
