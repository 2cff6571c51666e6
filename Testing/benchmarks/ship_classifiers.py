"""Train the shipped grade and survival models on the UCSF table, and check them on the BraTS images.

python Testing/benchmarks/ship_classifiers.py DATA --out DIR

DATA holds `tables/` and `glioma/`. The reports stay in DIR; the models replace those in the package.
"""

import argparse
import shlex
from pathlib import Path

from brainrl import jobs
from brainrl.classify.results import SCOPE, Columns
from brainrl.classify.stored import card_figures
from brainrl.report.classifier_tables import headline_text
from brainrl.storage.models import SHIPPED, read_card, read_weights, save_model

GRADE = "WHO CNS Grade"
COLUMNS = Columns(grade=GRADE, survival_days="OS", event="1-dead 0-alive")
CREDIT = (
    "UCSF-PDGM (Calabrese 2022, CC BY 4.0), as pyradiomics features of the whole tumor in contrast T1 from "
    "jmh4729/UT-AI-Glioblastoma-Pyradiomics-Tutorial"
)
CHECKED_ON = " Checked, not trained, on BraTS (Menze 2015; Bakas 2017, 2018; Baid 2021)."
# This patient is in both sets. The two others who are have neither grade nor survival among the images.
IN_BOTH = "case!=UCSF-PDGM-0004"
TASKS = {
    "grade": ([], ["--grade-column", GRADE], ""),
    "survival": (
        [f"{GRADE}=4"],
        ["--survival-column", "OS", "--event-column", COLUMNS.event, "--only", f"{GRADE}=4"],
        " Survival was learned from grade 4 tumors only, and age alone tells it about as well.",
    ),
}


def all_cases(data: Path, folder: Path) -> Path:
    """No model has seen any of the images, so both splits serve as the test."""
    folder.mkdir(parents=True, exist_ok=True)
    for case in data.glob("glioma/*/*/"):
        if not (folder / case.name).exists():
            (folder / case.name).symlink_to(case.resolve())
    return folder


def ship(task: str, data: Path, out: Path) -> None:
    only, options, caveat = TASKS[task]
    table, labels = (data / "tables" / f"ucsf_pdgm_{name}.csv" for name in ("t1ce_pyradiomics", "metadata"))
    model = out / task
    trained = jobs.train_classifier(
        task, table, model, preset="portable", labels=labels, columns=COLUMNS, only=only, credit=CREDIT
    )
    checked = jobs.evaluate_classifier(
        task, all_cases(data, out / "cases"), out / f"{task}-brats", model=model,
        labels=data / "glioma" / "cases.csv", only=[IN_BOTH],
    )  # fmt: skip
    card = read_card(model)
    card.name, card.scope, card.data = f"glioma-{task}-ucsf", SCOPE + caveat, card.data + CHECKED_ON
    card.command += " " + shlex.join(["--labels", "LABELS", *options])
    counts = ", ".join(f"{count} {name}" for name, count in checked["patients"].items())
    card.figures = {
        "UCSF, cross-validated": card_figures(trained["cross_validation"]),
        f"BraTS, other scanners ({counts})": card_figures(checked["held_out"]),
    }
    save_model(SHIPPED / task, card, read_weights(model))
    print(task, headline_text(trained), headline_text(checked), sep="\n")
    print(f"Flagged as far from the training data: {checked['far_from_training']}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--out", type=Path, required=True)
    arguments = parser.parse_args()
    for name in TASKS:
        ship(name, arguments.data, arguments.out)
