"""The brain mask, and the sequences as the networks read them."""

from collections.abc import Mapping

from brainrl.imaging.geometry import Volume
from brainrl.imaging.sequences import SEQUENCES
from brainrl.scene.nodes import Folder, Node
from brainrl.scene.segments import BRAIN, style_segments, write_segments
from brainrl.scene.studies import StudyNodes

_SHOWN_SIGMAS = (-3.0, 5.0)


def add_prepared(parent: Folder, owner: Node, study: StudyNodes, prepared: Mapping[str, Volume]) -> None:
    """The mask is a segmentation, so that it can be corrected and given back as the user's own."""
    if not prepared:
        return
    folder = parent.add_folder("Prepared")
    mask = study.add_segmentation(folder, f"{parent.name} {BRAIN}")
    style_segments(write_segments(mask, study.frame.volume(prepared[BRAIN]), {1: BRAIN}))
    mask.SetDisplayVisibility(False)  # It would cover the findings.
    for name in (name for name in SEQUENCES if name in prepared):
        image = study.add_volume(folder, f"{parent.name} prepared {name}", prepared[name])
        owner.AddNodeReferenceID("BrainRL.Prepared", image.GetID())
        display = image.GetDisplayNode()
        display.AutoWindowLevelOff()
        display.SetWindowLevelMinMax(*_SHOWN_SIGMAS)
