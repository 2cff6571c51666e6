"""The agent's figures, and every other method's beside them."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from brainrl.evaluate.class_scores import Scorer, interval, scored_classes
from brainrl.evaluate.paired_tests import delong, mcnemar

_COMPARED = ("balanced_accuracy", "auc", "concordance_index")


def compared(
    scorer: Scorer, agent: np.ndarray, others: Mapping[tuple[str, str], np.ndarray], names: Sequence[str]
) -> dict[str, dict[str, Any]]:
    """By section and name: a method's figures, how far the agent is ahead of it, and the paired tests."""
    own = scorer.resampled(agent)
    # The tests assume independent patients, so they read one row of each, in the first repeat.
    rows = np.unique(scorer.patients, return_index=True)[1]
    classes = scorer.classes[rows]
    sections: dict[str, dict[str, Any]] = {}
    for (section, name), probabilities in others.items():
        if np.isnan(probabilities).any():  # As from age alone, where an age is missing.
            continue
        theirs = scorer.resampled(probabilities)
        leads = {figure: own[figure] - theirs[figure] for figure in _COMPARED if figure in own}
        first, second = agent[0, rows], probabilities[0, rows]
        sections.setdefault(section, {})[name] = scorer.summary(probabilities, names, theirs) | {
            "agent_lead": {
                figure: {"value": round(float(lead[0]), 4), "ci95": interval(lead)}
                for figure, lead in leads.items()
            },
            "mcnemar_p": mcnemar(first.argmax(axis=1) == classes, second.argmax(axis=1) == classes),
            "delong_p": {
                names[one]: delong(classes == one, first[:, one], second[:, one])
                for one in scored_classes(len(names))
            },
        }
    return sections
