"""The panel's words for the options that the engine's messages name."""

from slicer.i18n import tr as _


def panelControl(option: str) -> str:
    controls = {
        "t1": _("the T1 selector under Study"),
        "t1ce": _("the T1 contrast selector under Study"),
        "t2": _("the T2 selector under Study"),
        "flair": _("the FLAIR selector under Study"),
        "brain-mask": _("the Brain mask selector under Study"),
        "age": _("the Age field"),
        "mask": _("the Tumor selector a mask"),
        "labels": _("the Outcomes field"),
        "start-from": _("Start from the chosen model"),
    }
    return controls.get(option) or _("the command line's --{option}").format(option=option)


def cohortControl(option: str) -> str:
    return _("the Ages field") if option == "labels" else panelControl(option)
