"""Our features against published values: pyradiomics' baselines, and the IBSI digital phantom."""

import ast
import csv

import pytest

from brainrl import jobs
from brainrl.measure.radiomics.names import FEATURES

MESH_FEATURES = {
    f"original_shape_{name}" for name in ("MeshVolume", "SurfaceArea", "Sphericity", "SurfaceVolumeRatio")
}
# IBSI's tags, and pyradiomics' names for the same features.
IBSI = {
    ("shape", "morph_{}"): """
        volume:MeshVolume vol_approx:VoxelVolume area_mesh:SurfaceArea av:SurfaceVolumeRatio
        sphericity:Sphericity diam:Maximum3DDiameter pca_maj_axis:MajorAxisLength
        pca_min_axis:MinorAxisLength pca_least_axis:LeastAxisLength pca_elongation:Elongation
        pca_flatness:Flatness
    """,
    ("firstorder", "stat_{}"): """
        mean:Mean var:Variance skew:Skewness kurt:Kurtosis median:Median min:Minimum p10:10Percentile
        p90:90Percentile max:Maximum iqr:InterquartileRange range:Range energy:Energy
        mad:MeanAbsoluteDeviation rmad:RobustMeanAbsoluteDeviation rms:RootMeanSquared
    """,
    ("firstorder", "ih_{}"): """
        entropy:Entropy uniformity:Uniformity
    """,
    ("glcm", "cm_{}_3D_avg"): """
        joint_max:MaximumProbability joint_avg:JointAverage joint_var:SumSquares joint_entr:JointEntropy
        diff_avg:DifferenceAverage diff_var:DifferenceVariance sum_avg:SumAverage
        diff_entr:DifferenceEntropy sum_entr:SumEntropy energy:JointEnergy contrast:Contrast inv_diff:Id
        inv_diff_norm:Idn inv_diff_mom:Idm inv_diff_mom_norm:Idmn inv_var:InverseVariance corr:Correlation
        auto_corr:Autocorrelation clust_tend:ClusterTendency clust_shade:ClusterShade
        clust_prom:ClusterProminence info_corr1:Imc1 info_corr2:Imc2
    """,
    ("glrlm", "rlm_{}_3D_avg"): """
        sre:ShortRunEmphasis lre:LongRunEmphasis lgre:LowGrayLevelRunEmphasis hgre:HighGrayLevelRunEmphasis
        srlge:ShortRunLowGrayLevelEmphasis srhge:ShortRunHighGrayLevelEmphasis
        lrlge:LongRunLowGrayLevelEmphasis lrhge:LongRunHighGrayLevelEmphasis glnu:GrayLevelNonUniformity
        glnu_norm:GrayLevelNonUniformityNormalized rlnu:RunLengthNonUniformity r_perc:RunPercentage
        rlnu_norm:RunLengthNonUniformityNormalized gl_var:GrayLevelVariance rl_var:RunVariance
        rl_entr:RunEntropy
    """,
    ("glszm", "szm_{}_3D"): """
        sze:SmallAreaEmphasis lze:LargeAreaEmphasis lgze:LowGrayLevelZoneEmphasis
        hgze:HighGrayLevelZoneEmphasis szlge:SmallAreaLowGrayLevelEmphasis
        szhge:SmallAreaHighGrayLevelEmphasis lzlge:LargeAreaLowGrayLevelEmphasis
        lzhge:LargeAreaHighGrayLevelEmphasis glnu:GrayLevelNonUniformity
        glnu_norm:GrayLevelNonUniformityNormalized zsnu:SizeZoneNonUniformity z_perc:ZonePercentage
        zsnu_norm:SizeZoneNonUniformityNormalized gl_var:GrayLevelVariance zs_var:ZoneVariance
        zs_entr:ZoneEntropy
    """,
    ("gldm", "ngl_{}_3D"): """
        lde:SmallDependenceEmphasis hde:LargeDependenceEmphasis lgce:LowGrayLevelEmphasis
        hgce:HighGrayLevelEmphasis ldlge:SmallDependenceLowGrayLevelEmphasis dcnu:DependenceNonUniformity
        ldhge:SmallDependenceHighGrayLevelEmphasis hdlge:LargeDependenceLowGrayLevelEmphasis
        hdhge:LargeDependenceHighGrayLevelEmphasis glnu:GrayLevelNonUniformity gl_var:GrayLevelVariance
        dcnu_norm:DependenceNonUniformityNormalized dc_var:DependenceVariance dc_entr:DependenceEntropy
    """,
    ("ngtdm", "ngt_{}_3D"): """
        coarseness:Coarseness contrast:Contrast busyness:Busyness complexity:Complexity strength:Strength
    """,
}


@pytest.mark.parametrize("kind", FEATURES)
def test_pyradiomics_baselines_match_under_each_of_their_settings(real_data, kind):
    folder = real_data / "reference" / "pyradiomics"
    with (folder / "baseline" / f"baseline_{kind}.csv").open() as file:
        names, *runs = zip(*csv.reader(file), strict=True)
    runs = [dict(zip(names, run, strict=True)) for run in runs if run[0].startswith("brain")]
    assert len(runs) >= 4
    for run in runs:
        case = run["diagnostics_Configuration_TestCase"]
        settings = ast.literal_eval(run["diagnostics_Configuration_Settings"])
        parameters = {"setting": settings, "featureClass": {kind: None}}
        ours = jobs.radiomics(folder / f"{case}_image.nrrd", folder / f"{case}_label.nrrd", params=parameters)
        expected = {name: float(value) for name, value in run.items() if name in ours}
        assert len(expected) >= len(FEATURES[kind]) - 1
        if case == "brain1":
            # These baselines predate pyradiomics' present mesh: version 3.0.1 misses them just as we do.
            for name in MESH_FEATURES & set(expected):
                assert ours[name] == pytest.approx(expected.pop(name), rel=1e-3)
        assert {name: ours[name] for name in expected} == pytest.approx(expected, rel=1e-6, abs=1e-9), run[
            names[0]
        ]


def test_the_ibsi_phantom_is_within_its_tolerances(real_data):
    folder = real_data / "reference" / "ibsi1"
    ours = jobs.radiomics(
        folder / "phantom.nii.gz", folder / "mask.nii.gz", params={"setting": {"binWidth": 1}}
    )
    ours["original_firstorder_Kurtosis"] -= 3  # IBSI gives the excess kurtosis.
    for axis in ("Major", "Minor", "Least"):  # It divides the covariance of the 74 voxels by 73.
        ours[f"original_shape_{axis}AxisLength"] *= (74 / 73) ** 0.5
    with (folder / "ibsi_1_dig_phantom.csv").open(encoding="utf-8-sig") as file:
        published = {row["tag"]: row for row in csv.DictReader(file, delimiter=";")}
    outside = {}
    for (kind, pattern), pairs in IBSI.items():
        for tag, name in (pair.split(":") for pair in pairs.split()):
            row, value = published[pattern.format(tag)], ours[f"original_{kind}_{name}"]
            # The reference values have three significant digits.
            if abs(float(f"{value:.3g}") - float(row["reference value"])) > float(row["tolerance"]) + 1e-9:
                outside[name] = value, row["reference value"]
    assert outside == {}
