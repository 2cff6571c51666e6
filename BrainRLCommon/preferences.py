"""The Settings tab: the worker's packages, or another Python."""

from slicer.i18n import tr as _

from BrainRLCommon import settings
from BrainRLCommon.panel import Panel
from BrainRLCommon.section import COMMON_UI, Section, Widget


class SettingsSection(Section):
    def __init__(self, panel: Panel, slot: Widget) -> None:
        super().__init__(panel, slot, COMMON_UI / "Settings.ui")
        self.on(self.ui.pythonPath, "currentPathChanged(QString)", settings.setOtherPython)
        self.onClick(self.ui.installButton, panel.offerSetup)
        self.onClick(self.ui.stopButton, self.logic.workers.review.stop)

    def refresh(self) -> None:
        if self.ui.pythonPath.currentPath != settings.otherPython():
            self.ui.pythonPath.currentPath = settings.otherPython()
        if settings.otherPython():
            state = _("The worker runs in the Python below, which must have BrainRL's packages.")
        elif settings.isSetUp():
            state = _("The packages are in {folder}").format(folder=settings.packageFolder())
        else:
            state = _("The packages are not installed yet. BrainRL asks before its first job.")
        self.ui.stateLabel.text = state
        self.ui.installButton.enabled = not settings.otherPython()
        self.ui.stopButton.enabled = self.logic.workers.review.pid is not None
