"""The job that evaluates a dementia classifier."""

from pathlib import Path
from typing import Any

from brainrl.classify.dementia.cohort import load_cohort
from brainrl.classify.dementia.cross_validation import NETWORK, cross_validate, plain_answers
from brainrl.classify.dementia.labels import read_records
from brainrl.classify.dementia.model import load_dementia
from brainrl.classify.dementia.pretrained import PretrainedFeatures
from brainrl.classify.dementia.results import TASK, DementiaColumns
from brainrl.classify.dementia.settings import DementiaSettings
from brainrl.classify.dementia.training import probabilities
from brainrl.classify.results import TableSource
from brainrl.devices import choose_device
from brainrl.errors import InputError
from brainrl.evaluate.dementia import cross_validation_metrics, held_out_metrics
from brainrl.jobs.evaluation import Measured, run_evaluation
from brainrl.jobs.extracting import input_paths
from brainrl.presets import load_preset
from brainrl.progress import Progress, silent
from brainrl.report.classifier_plots import write_plots
from brainrl.report.classifier_tables import report_text
from brainrl.rl.fallback import falls_back_to_cpu
from brainrl.storage.files import Folder


@falls_back_to_cpu
def evaluate_dementia(
    data: Folder,
    out: Folder | None = None,
    *,
    model: Path | str | None = None,
    preset: str | Path = "default",
    labels: TableSource | None = None,
    columns: DementiaColumns | None = None,
    hippocampus_model: Path | str | None = None,
    pretrained: str | None = None,
    repeats: int | None = None,
    seed: int = 0,
    device: str = "auto",
    progress: Progress = silent,
) -> dict[str, Any]:
    """Cross-validate a preset beside its baselines, or test a trained model. Writes `metrics.json` and plots.

    If every case has a mask, the agent's crop is also compared with the reference crop.

    Args:
        model: Test this model folder, or "shipped", and train nothing.
        pretrained: Add this pretrained image network as a baseline: a folder, or a name on Hugging Face.
        repeats: Cross-validate so many times, in place of the preset's number.
    """
    if model and pretrained:
        raise InputError("--pretrained is a baseline of cross-validation, so it does not go with --model")
    network = load_dementia(None if model == "shipped" else model, device)[0] if model else None
    settings = network.settings if network else load_preset(TASK, preset, DementiaSettings)
    settings = settings.model_copy(update={"repeats": repeats or settings.repeats})
    records = read_records(Path(data), labels, columns)
    features = PretrainedFeatures(pretrained) if pretrained else None

    def measure() -> Measured:
        cohort = load_cohort(
            records, settings, hippocampus_model, device, progress, with_references=not network
        )
        if network:
            answers = {
                NETWORK: probabilities(network, cohort.inputs)[None],
                **plain_answers(cohort, settings, seed),
            }
            metrics = held_out_metrics(cohort, answers)
        else:
            answers = cross_validate(cohort, settings, seed, choose_device(device), progress, features)
            metrics = cross_validation_metrics(cohort, answers, settings)

        def write(folder: Path) -> None:
            write_plots(cohort.classes, {name: one[0] for name, one in answers.items()}, metrics, folder)
            (folder / "report.md").write_text(report_text(metrics), encoding="utf-8")

        return metrics, write

    return run_evaluation(out, measure, input_paths([data, labels]))
