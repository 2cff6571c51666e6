"""The commands of the per-study jobs. Each runs on one study, or on a cohort."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from brainrl import jobs
from brainrl.cli import cohorts, printing
from brainrl.cli.options import Command, Declared, argument, command, flag, option, study_source, takes
from brainrl.errors import InputError
from brainrl.jobs.specs import CLASSIFIERS, JOBS, JobSpec, spec_of

if TYPE_CHECKING:
    from brainrl.imaging.geometry import Box
    from brainrl.targets.target import Target

ABOUT = "Find, outline and classify brain tumors and the hippocampus in MRI. For research only."
_IMAGES, _AGES = "t1 t1ce t2 flair brain_mask", "case_column age_column"
_BOX, _PLANE = "R,A,S,W,L,H", Literal["axial", "coronal", "sagittal"]
_FOR_MANY_INSTEAD = {
    "brain_mask": "; a table of cases has the column brain_mask",
    "age": "; a table gives the ages",
}


def commands(targets: Sequence["Target"]) -> dict[str, Command]:
    by_name = {one.name: one for one in targets}
    names = (*by_name,) or ("",)

    def for_target(function: Callable[..., None], middle: str, **own: Declared) -> Command:
        return command(
            lambda target, **given: function(by_name[target], **given),
            f"out case {_IMAGES} target {middle} min_confidence scene device workers scheduler",
            str(function.__doc__),
            target=option(Literal[names], "What to look for.", names[0]),
            **own,
        )

    return {
        "demo": _demo,
        "localize": for_target(
            _localize,
            "model point box plane",
            point=option(list[str], "Start an agent here, in mm.", metavar="R,A,S"),
            box=option(list[str], "Start an agent at a box: its center and size in mm.", metavar=_BOX),
            plane=option(_PLANE, "Keep those agents on their slice in this plane."),
        ),
        "segment": for_target(
            _segment,
            "box mask preset model tumor_model",
            box=option(list[str], "Outline inside this box only: its center and size in mm.", metavar=_BOX),
            mask=option(Path, "Refine this rough mask, in place of searching; for many cases, a pattern."),
        ),
        **{name: _command_of(spec, spec.about) for name, spec in JOBS.items() if spec.about},
    }


def classify_commands() -> dict[str, Command]:
    names = f"out case {_IMAGES} mask age model labels {_AGES} device workers scheduler"
    case = argument("CASE_OR_TABLE", "A case, a folder or table of cases, or a table of features.", None)
    about = "Estimate a glioma's grade or survival class. Without --mask, it is segmented first."
    commands = {task: command(partial(_classify, task), names, about, case=case) for task in CLASSIFIERS}
    about = "Estimate dementia from a T1 volume or one coronal slice, and an age."
    return commands | {"dementia": _command_of(JOBS["dementia"], about, "t1 brain_mask")}


def _command_of(spec: JobSpec, about: str, images: str = _IMAGES) -> Command:
    ages = [f"labels:ages {_AGES}"] * ("age" in spec.study_options)
    names = " ".join([*spec.study_options, *spec.models, *ages, *spec.own_options, *spec.options])
    own = {name: option(*declared) for name, declared in spec.own_options.items()}
    return command(partial(_run, spec.name), f"out case {images} {names} workers scheduler", about, **own)


def _run(
    job: str, out: Path, case: Path | None, flags: Mapping[str, str] = {}, mark: str = "", **named: Any
) -> None:
    """`named` are the images and the job's options. `flags` names those that are typed otherwise."""
    many = {name: named.pop(name) for name in ("workers", "scheduler")}
    spec, given = spec_of(job), {name: value for name, value in named.items() if value not in (None, [])}
    images = {name: given.pop(name) for name in _IMAGES.split() if name in given}
    typed = {name: flag(flags.get(name, name)) for name in named}
    for name in (name for name in given if name not in (*spec.cohort_options, *spec.study_options)):
        raise InputError(f"{typed[name]} is not an option of {job.replace('_', ' --target ')}")
    if cohorts.names_cohort(None if set(images) - {"brain_mask"} else case, many["scheduler"]):
        if "mask" in given:
            given["mask_pattern"] = str(given.pop("mask"))
        for name in (*images, *(name for name in given if name in spec.study_options)):
            raise InputError(f"{typed[name]} is for one case{_FOR_MANY_INSTEAD.get(name, '')}")
        cohorts.finish(cohorts.run(job, case, out, **many, **given), out)
    given.pop("columns", None)
    if "labels" in given:
        raise InputError("--labels is for a table or a folder of cases; give one case's age with --age")
    spec.check_output(out, [path for path in (*images.values(), given.get("mask")) if path])
    printing.show_result(spec.load()(study=study_source(case, **images), out=out, **given), out, mark)


@takes("out scene")
def _demo(out: Path, scene: bool) -> None:
    """Search the ICBM152 template for a synthetic lesion. Needs no download."""
    printing.show_result(jobs.demo(out, scene=scene), out)


def _localize(target: "Target", point: list[str], box: list[str], plane: str | None, **given: Any) -> None:
    """Find tumors, or the hippocampus: boxes, confidences, trajectories, Grad-CAM and a preview."""
    from brainrl.results import Start

    if plane and not (point or box):
        raise InputError("--plane needs --point or --box, to tell which slice")
    starts = [Start(one, plane) for one in (*_boxes(point, "--point", 3), *_boxes(box, "--box", 6))]
    _run(target.job("localize"), flags={"starts": "point" if point else "box"}, starts=starts, **given)


def _segment(target: "Target", box: list[str], **given: Any) -> None:
    """Outline tumors (non-enhancing core, edema, enhancing tumor) or the hippocampus, with their volumes."""
    _run(target.job("segment"), flags={"boxes": "box"}, boxes=_boxes(box, "--box", 6), **given)


def _boxes(texts: list[str] | None, name: str, count: int) -> list["Box"]:
    """Each text is millimeters separated by commas. A point is a box of no size."""
    from brainrl.imaging.geometry import Box

    boxes = []
    for text in texts or ():
        try:
            values = [float(part) for part in text.split(",")]
        except ValueError:
            values = []
        if len(values) != count:
            raise InputError(f"{name} {text}: needs {count} numbers separated by commas")
        boxes.append(Box.aligned(values[:3], values[3:] or (0, 0, 0)))
    return boxes


def _classify(task: str, case: Path | None, out: Path, **given: Any) -> None:
    if case is None or any(map(given.get, ("t1", "t1ce", "t2", "flair"))) or not _is_feature_table(case):
        return _run(task, out, case, mark=printing.WARNING, **given)
    for name in (name for name in ("brain_mask", "mask", "age") if given[name] is not None):
        raise InputError(f"{flag(name)} is for one case; a table gives its own values")
    cohorts.names_cohort(None, given["scheduler"])
    shared = {name: given[name] for name in ("labels", "columns", "model")}
    printing.show_result(jobs.classify_table(task, case, out, **shared), out, printing.WARNING)


def _is_feature_table(source: Path) -> bool:
    from brainrl.imaging.finding.case_tables import lists_images
    from brainrl.imaging.finding.layouts import is_one_image
    from brainrl.storage.tables.table import Table

    if source.is_dir() or is_one_image(source):
        return False
    if not source.exists():
        raise InputError("no such file or folder", about=source)
    return not lists_images(Table.load(source))
