"""The commands that train, evaluate and compare. Their options are their jobs' arguments."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from brainrl import jobs
from brainrl.cli import printing
from brainrl.cli.options import CROP_MODEL, Command, Declared, argument, command, option
from brainrl.jobs.specs import CLASSIFIERS

if TYPE_CHECKING:
    from brainrl.targets.target import Target

_OUTCOMES = "labels case_column grade_column survival_column event_column age_column only"
_FEATURES = f"preset:training {_OUTCOMES} params sequence segment"
_DIAGNOSES = f"preset:training labels:diagnoses case_column diagnosis_column age_column {CROP_MODEL}"


def train_commands(targets: Sequence["Target"]) -> Iterator[tuple[str, Command]]:
    def agent(task: str, names: str, about: str, **own: Declared) -> tuple[str, Command]:
        names = f"data out preset:training {names} seed steps_scale credit device"
        return _command("train", task, names, f"{about} Run the same command again to resume.", **own)

    for one in targets:
        if one.bilateral:
            kinds = f"{one.sequences[0].upper()} volumes, or for coronal slices"
            yield agent(one.name, "volumes", f"Train a model for {kinds}.")
        else:
            yield agent(one.name, "healthy start_from", f"Train the {one.name} localizer.", **_healthy(one))
    yield agent("segment", "tumor_model", "Train the agent that refines outlines.")
    for task in CLASSIFIERS:
        about = "Train a classifier on radiomics, and cross-validate it beside its baselines."
        yield _command("train", task, f"data:features out {_FEATURES} seed credit", about)
    about = "Train a dementia classifier, and cross-validate it beside its baselines."
    yield _command("train", "dementia", f"data out {_DIAGNOSES} seed credit device", about)


def evaluate_commands(targets: Sequence["Target"]) -> Iterator[tuple[str, Command]]:
    def agent(task: str, names: str, about: str, adds: str, **own: Declared) -> tuple[str, Command]:
        own["thorough"] = option(bool, f"Add {adds}.", False)
        return _command("evaluate", task, f"data out {names} thorough seed device", about, **own)

    for one in targets:
        if one.bilateral:
            about = f"Score boxes and masks of the {one.name}, beside the mean training box."
            yield agent(one.name, "model", about, "each head turned, moved and in another axis order")
        else:
            about = f"Score the {one.name} localizer, beside its no-agent baseline, under both protocols."
            adds = "fewer sequences, displaced starts and synthetic lesions"
            yield agent(one.name, "model healthy", about, adds, **_healthy(one))
    about = "Score every stage of outlining against reference masks."
    yield agent("segment", "preset model tumor_model", about, "noise and fewer sequences")
    about = "Cross-validate a preset beside its baselines, or test a trained model."
    for task in CLASSIFIERS:
        names = f"data:features out model:tested {_FEATURES} ablation repeats seed"
        yield _command("evaluate", task, names, about)
    names = f"data out model:tested {_DIAGNOSES} pretrained repeats seed device"
    yield _command("evaluate", "dementia", names, about)


def compare(targets: Sequence["Target"]) -> Command:
    tasks = (*(one.name for one in targets), *CLASSIFIERS)
    return command(
        _compare,
        f"task data:features out seeds minutes test variant grid model preset {_OUTCOMES} workers scheduler",
        task=argument("TASK", f"{', '.join(tasks[:-1])} or {tasks[-1]}.", kind=Literal[tasks]),
        seeds=option(int, "Train every variant so many times.", 3, min=1),
        minutes=option(float, "CPU minutes for each agent and seed; 3 by default."),
        test=option(Path, "Further labelled cases, to report on."),
        variant=option(list[str], "Run only this one beside the first. Repeatable.", metavar="NAME"),
        grid=option(Path, "A TOML file of your own variants."),
        model=option(Path, "The tumor model whose evidence the agents see."),
        preset=option(str, "The classifier's preset, or a TOML file."),
        workers=option(int, "Local processes. Each holds all the images.", 1, min=1),
        scheduler=option(str, "Run on this Dask cluster.", metavar="ADDRESS"),
    )


def _healthy(target: "Target") -> dict[str, Declared]:
    return {"healthy": option(Path, f"A folder of {target.name}-free cases. Their masks are not read.")}


def _command(verb: str, task: str, names: str, about: str, **own: Declared) -> tuple[str, Command]:
    def run(**given: Any) -> None:
        from brainrl.report.evaluations import headline_lines

        job, fixed = (f"{verb}_classifier", {"task": task}) if task in CLASSIFIERS else (f"{verb}_{task}", {})
        printing.show(headline_lines(task, _call(job, **fixed, **given)), given["out"])

    return task, command(run, names, about, **own)


def _compare(variant: list[str] | None, **given: Any) -> None:
    """Compare learners, ablations or classifier variants on equal budgets. Run it again to resume."""
    from brainrl.report.comparison import comparison_text

    printing.show([comparison_text(_call("compare", variants=variant, **given))], given["out"])


def _call(job: str, **given: Any) -> Any:
    """An option that was left out has the job's default."""
    given = {name: one for name, one in given.items() if one is not None}
    with printing.progress_bars() as progress:
        return getattr(jobs, job)(**given, progress=progress)
