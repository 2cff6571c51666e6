"""The demo study as an entry of Slicer's Sample Data module. It is made on the spot, not downloaded."""

from pathlib import Path
from typing import Any

import slicer
from slicer.i18n import tr as _

_MODULE = "BrainRLLocalizer"


def registerDemo() -> None:
    import SampleData  # A module of Slicer, which is on the path only once Slicer has started.

    SampleData.SampleDataLogic.registerCustomSampleDataSource(
        category="BrainRL",
        sampleName=_("Synthetic glioma"),
        uris="",  # Sample Data needs text here, even with a downloader of our own.
        fileNames="",
        nodeNames="",
        thumbnailFileName=str(Path(__file__).parents[1] / "Resources" / "Icons" / f"{_MODULE}.svg"),
        customDownloader=_loadDemo,
    )


def _loadDemo(source: Any) -> None:
    """Through the panel, which asks before it installs anything."""
    slicer.util.selectModule(_MODULE)
    panel = slicer.util.getModuleWidget(_MODULE)
    panel.act(panel.logic.loadDemo)
