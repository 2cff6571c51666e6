"""How far the probability of dementia differs between a person's volume and their slice.

python Testing/benchmarks/dementia_pairs.py VOLUMES SLICES

Most people with a volume are young, so everyone is scored at the age that makes their slice least certain:
there, a difference in the images shows most.
"""

import sys
from pathlib import Path

from brainrl import jobs


def main(volumes, slices):
    def probability(case, age):
        return jobs.classify_dementia(case, age=age).probabilities["dementia"]

    gaps = []
    for volume in sorted(path for path in volumes.iterdir() if (slices / path.name).is_dir()):
        by_age = {age: probability(slices / volume.name, age) for age in (60, 70, 80, 90)}
        age = min(by_age, key=lambda age: abs(by_age[age] - 0.5))
        of_volume = probability(volume, age)
        gaps.append(abs(of_volume - by_age[age]))
        print(f"{volume.name} at {age}: slice {by_age[age]:.2f}, volume {of_volume:.2f}")
    print(f"n = {len(gaps)}: mean difference {sum(gaps) / len(gaps):.3f}, largest {max(gaps):.3f}")


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
