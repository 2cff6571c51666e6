"""A cohort's cases, ages and settings, checked before any case runs or any earlier result is touched."""

import importlib.util
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

import brainrl
from brainrl.classify.results import Columns, TableSource
from brainrl.cohorts.sources import checksum
from brainrl.errors import InputError
from brainrl.imaging.cases import Case, list_cases
from brainrl.jobs.specs import JobSpec
from brainrl.presets import load_preset, preset_names
from brainrl.storage.models import CARD_FILE, SHIPPED, WEIGHTS_FILE, model_folder, read_card, read_weights


def checked_options(spec: JobSpec, given: Mapping[str, Any], is_local: bool) -> tuple[dict[str, Any], str]:
    """The options as a worker elsewhere needs them, and a checksum of all that decides a result."""
    options, models = dict(given), [SHIPPED / name for name in spec.also_shipped if (SHIPPED / name).is_dir()]
    for name, task in spec.models.items():
        models.append(folder := model_folder(task, options.get(name)).absolute())
        read_card(folder, task)
        if name in options:
            options[name] = folder
            read_weights(folder)
    files = [folder / name for folder in models for name in (CARD_FILE, WEIGHTS_FILE)]
    settings = {name: "own" if name in spec.models else value for name, value in options.items()}
    if "preset" in options:
        from brainrl.segment.settings import SegmentSettings

        task = spec.models["model"]
        settings["preset"] = load_preset(task, options["preset"], SegmentSettings).model_dump_json()
        if options["preset"] not in preset_names(task):
            options["preset"] = Path(options["preset"]).absolute()
    if "params" in options:
        from brainrl.measure.radiomics.parameter_files import load_parameters

        settings["params"] = load_parameters(options["params"]).model_dump_json()
        if not isinstance(options["params"], Mapping):
            options["params"] = Path(options["params"]).absolute()
    _check_machine(options, is_local)
    return options, checksum([brainrl.__version__, spec.name, settings], files)


def cases_and_ages(
    spec: JobSpec, data: Path, model: Path | None, labels: TableSource | None, columns: Columns | None
) -> tuple[list[Case], list[float | None]]:
    """A case whose age is needed and missing gets that as its problem."""
    needs_age = _needs_age(spec, model)
    if not needs_age and labels is None:
        cases = list_cases(data)
        return cases, [None] * len(cases)
    from brainrl.classify.image_cohort import case_records, cases_of

    records = case_records(data, labels, columns)
    if needs_age:
        records.need("age")
    ages = [None if np.isnan(age) else float(age) for age in records.ages()]
    missing = f"the {spec.name} model needs an age, and the table has none for this case"
    cases = [
        replace(case, problem=case.problem or missing) if needs_age and age is None else case
        for case, age in zip(cases_of(records), ages, strict=True)
    ]
    return cases, ages


def _needs_age(spec: JobSpec, model: Path | None) -> bool:
    if "age" not in spec.study_options or not (task := spec.models.get("model")):
        return False
    settings = read_card(model_folder(task, model), task).settings
    return bool(settings.get("uses_age") or settings.get("min_age") or "age" in settings.get("features", ()))


def _check_machine(options: Mapping[str, Any], is_local: bool) -> None:
    """A cluster's workers may have a GPU or an extra that this machine lacks."""
    device = options.get("device", "auto")
    if device not in ("auto", "cpu") and (is_local or device not in ("cuda", "mps")):
        from brainrl.devices import choose_device

        choose_device(device)
    if is_local and options.get("scene") and not importlib.util.find_spec("slicer"):
        raise InputError("--scene needs Slicer's libraries: install BrainRL with its `scene` extra")
