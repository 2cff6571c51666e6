"""Cohort runs, for both modules' logic."""

from collections.abc import Sequence
from pathlib import Path

import slicer
from slicer.i18n import tr as _

from brainrl.errors import InputError
from brainrl.scene.cohorts import CohortNodes
from brainrl.worker.job import Job
from BrainRLCommon.logic import PathLike, StudyLogic, casesPath, requiredPath, resultsPath


class CohortLogic(StudyLogic):
    @property
    def cohort(self) -> CohortNodes | None:
        table = self.chosen("Cohort")
        return CohortNodes(table) if table else None

    def requiredCohort(self) -> CohortNodes:
        if self.cohort is None:
            raise InputError(_("No cohort is open. Run one, or open its results, under Cohort."))
        return self.cohort

    def openCohort(self, data: PathLike, out: PathLike) -> CohortNodes:
        """Read the summary of a run on `data`, finished or not, from here or from the command line."""
        cohort = CohortNodes.read(slicer.mrmlScene, casesPath(data), resultsPath(out))
        self.choose("Cohort", cohort.table)
        self.getParameterNode().Modified()
        return cohort

    def cancelCohort(self) -> None:
        """Finished cases are kept, and the same run resumes."""
        for job in self.workers.cohort.jobs:
            job.cancel(_("Cancelled. Run it again to resume."))

    def scan(self, root: PathLike, table: PathLike, rules: PathLike | None = None) -> Job:
        """List an archive's cases in a CSV file that can be edited, and run as a cohort."""
        table = requiredPath(table, _("Choose a file for the table of cases."))
        arguments = [
            "scan",
            str(casesPath(root)),
            *_options(out=table, rules=rules and Path(rules).absolute()),
        ]
        return self._startCommand("run_command", arguments=arguments).then(lambda nothing: table)

    def rebuildReports(self, out: PathLike) -> Job:
        """Write `report.html` anew for a folder of results. The result is its path."""
        return self.submit("report", folder=resultsPath(out))

    def _runCohort(self, command: Sequence[str], data: PathLike, out: PathLike, **options: object) -> Job:
        data, out = casesPath(data), resultsPath(out)
        job = self._startCommand("run_cohort", arguments=[*command, *_options(out=out, **options)], data=data)
        return job.then(lambda nothing: self.openCohort(data, out))

    def _startCommand(self, name: str, **arguments: object) -> Job:
        if self.workers.cohort.jobs or self.workers.setup.jobs:
            raise InputError(_("A cohort or the set-up is running. Wait for it, or cancel it."))
        return self.workers.submit(self.workers.cohort, f"brainrl.worker.commands:{name}", **arguments)


def _options(**options: object) -> list[str]:
    """As the command line takes them. Those that are None or False are left out."""
    given = {name.replace("_", "-"): value for name, value in options.items() if value is not None}
    return [
        f"--{name}" if value is True else f"--{name}={value}"
        for name, value in given.items()
        if value is not False
    ]
