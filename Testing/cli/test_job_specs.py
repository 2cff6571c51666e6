"""The table of jobs against the functions, the commands and `run_cohort`."""

import importlib
import inspect
from typing import get_args

import pytest
import typer

from brainrl import cli, jobs
from brainrl.cohorts.results import JobName
from brainrl.jobs.specs import SPECS

_PARAMETERS = {
    "starts": "point",
    "boxes": "box",
    "mask_pattern": "mask",
    "columns": "age_column",
    "case": "image",
}


def test_every_job_has_a_spec():
    assert tuple(SPECS) == get_args(JobName)


@pytest.mark.parametrize("spec", SPECS.values(), ids=SPECS)
def test_the_function_the_command_and_a_cohort_take_a_jobs_options(spec):
    module, _, name = spec.function.partition(":")
    function = getattr(importlib.import_module(f"brainrl.jobs.{module}"), name)
    for_study = {*spec.models, *spec.options, *spec.study_options}
    assert for_study <= set(inspect.signature(function).parameters)
    assert spec.cohort_options <= set(inspect.signature(jobs.run_cohort).parameters)
    commands = typer.main.get_command(cli.app).commands
    command = (commands | commands["classify"].commands)[spec.name.removesuffix("_hippocampus")]
    wanted = {_PARAMETERS.get(option, option) for option in for_study | spec.cohort_options}
    assert wanted <= {parameter.name for parameter in command.params}


def test_a_command_refuses_what_its_job_cannot_do_before_it_reads_a_study(tmp_path, brainrl_command):
    (tmp_path / "preview.png").mkdir()
    for arguments, cause in [
        (["--target", "hippocampus", "--box", "1,2,3,4,5,6"], "--box is not an option of segment --target"),
        ([], "preview.png: a folder of this name is in the way"),
    ]:
        status, _, errors = brainrl_command("segment", "--t1", "absent.nii", *arguments, "--out", tmp_path)
        assert (status, cause in errors) == (2, True), errors
