"""The engine's messages name command-line options. Here they name the panel's controls."""

import re

from slicer.i18n import tr as _


def forPanel(message: str) -> str:
    controls = {
        "t1": _("the T1 selector under Study"),
        "t1ce": _("the T1 contrast selector under Study"),
        "t2": _("the T2 selector under Study"),
        "flair": _("the FLAIR selector under Study"),
        "brain-mask": _("the Brain mask selector under Study"),
        "age": _("the Age field"),
        "mask": _("it to the Tumor selector"),
        "labels": _("the Outcomes field"),
        "model": _("the Model list"),
        "start-from": _("Start from the chosen model"),
    }
    message = re.sub(r"^--age (?=\S+:)", _("Age") + " ", message)
    return _renamed(message, controls)


def forCohort(message: str) -> str:
    """A cohort's images are chosen in a table of cases, not with the selectors."""
    column = _("the column {name} of a table of cases")
    names = ("t1", "t1ce", "t2", "flair", "brain-mask", "age")
    controls = {name: column.format(name=name.replace("-", "_")) for name in names}
    message = re.sub(r"^--age (?=\S+:)", _("Age") + " ", message)
    return _renamed(message, controls | {"labels": _("the Ages field"), "model": _("the Model list")})


def _renamed(message: str, controls: dict[str, str]) -> str:
    def control(option: re.Match[str]) -> str:
        return controls.get(option[1]) or _("the command line's {option}").format(option=option[0])

    return re.sub(r"(?<!\S)--([a-z][a-z0-9-]*)", control, message)
