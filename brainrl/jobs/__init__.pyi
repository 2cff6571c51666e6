import typing

from .classifier_models import evaluate_classifier as evaluate_classifier
from .classifier_models import train_classifier as train_classifier
from .classifying import classify_cohort as classify_cohort
from .classifying import classify_study as classify_study
from .classifying import classify_table as classify_table
from .classifying_dementia import classify_dementia as classify_dementia
from .cohorts import run_cohort as run_cohort
from .comparing import compare as compare
from .dementia_models import evaluate_dementia as evaluate_dementia
from .dementia_models import train_dementia as train_dementia
from .denoising import denoise as denoise
from .evaluating_targets import evaluate_bilateral as evaluate_bilateral
from .evaluating_targets import evaluate_lesions as evaluate_lesions
from .evaluating_targets import evaluate_segment as evaluate_segment
from .exporting import export_case as export_case
from .extracting import radiomics as radiomics
from .extracting import study_radiomics as study_radiomics
from .listing import list_models as list_models
from .localizing import demo as demo
from .localizing import demo_study as demo_study
from .localizing import localize as localize
from .reporting import report as report
from .scanning import scan as scan
from .scoring import score_study as score_study
from .scoring import trace_finding as trace_finding
from .segmenting import segment as segment
from .training_targets import train_bilateral as train_bilateral
from .training_targets import train_lesions as train_lesions
from .training_targets import train_segment as train_segment

def __getattr__(name: str) -> typing.Any: ...
