import csv
import io

import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from brainrl.classify.outcomes import UNKNOWN, read_outcomes
from brainrl.classify.records import Records
from brainrl.classify.results import Columns
from brainrl.errors import InputError
from brainrl.storage.tables.files import MAX_ROWS, write_table
from brainrl.storage.tables.table import Table

NAN = np.nan


@pytest.fixture
def load(tmp_path):
    def write_and_load(text, encoding="utf-8"):
        (tmp_path / "table.csv").write_text(text, encoding=encoding)
        return Table.load(tmp_path / "table.csv")

    return write_and_load


def records(labels=None, only=(), columns=None, **cells):
    cells = {"case": [f"p{row}" for row in range(len(next(iter(cells.values()))))]} | cells
    return Records.of(Table.load(cells), labels and Table.load(labels), columns or Columns(), only)


@given(
    values=st.lists(st.tuples(*[st.floats(allow_nan=True, allow_infinity=True)] * 2), min_size=1, max_size=6),
    dialect=st.sampled_from([",.", ";,", ";.", "\t,", "\t.", ",,", "|."]),
    title=st.sampled_from([[], [["Glioma export"]], [["Exported", "today"], []], [["Title", "", "", ""]]]),
    blank=st.sampled_from([[], [[]], [["", "", "", ""]]]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig"]),
    newline=st.sampled_from(["\n", "\r\n", "\r"]),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
)
def test_a_table_reads_the_same_however_it_is_saved(
    tmp_path_factory, values, dialect, title, blank, encoding, newline, quoting
):
    values = [(0.25, 1.5), *values]
    rows = [
        [f"p {row}; a, b", "hgg", *(repr(one).replace(".", dialect[1]) for one in pair)]
        for row, pair in enumerate(values)
    ]
    text = io.StringIO()
    writer = csv.writer(text, delimiter=dialect[0], lineterminator=newline, quoting=quoting)
    writer.writerows([*title, ["case", "grade", "first", "second"], rows[0], *blank, *rows[1:], *blank])
    path = tmp_path_factory.getbasetemp() / "saved.csv"
    path.write_bytes(text.getvalue().encode(encoding))
    table = Table.load(path)
    assert table.texts("case") == [row[0] for row in rows]
    read = np.column_stack([table.numbers("first"), table.numbers("second")])
    np.testing.assert_array_equal(read, np.where(np.isfinite(values), values, NAN))


@given(st.text(max_size=200))
def test_any_text_is_a_table_or_a_clear_refusal(tmp_path_factory, text):
    path = tmp_path_factory.getbasetemp() / "any.csv"
    path.write_text(text, encoding="utf-8")
    try:
        table = Table.load(path)
    except InputError as error:
        assert "any.csv" in str(error)
    else:
        assert {len(cells) for cells in table.columns.values()} <= {len(table)}


def test_excel_and_data_frames_read_like_text(tmp_path):
    book = openpyxl.Workbook()
    for row in (["My cohort"], [], ["case", "x", "y"], [1, 1.234, "2,5"], [], [2, None, "#DIV/0!"]):
        book.active.append(row)
    book.create_sheet("notes").append(["Made up."])
    book.save(tmp_path / "table.xlsx")
    frame = pd.DataFrame({"case": [1.0, 2.0], "x": pd.array([1.234, None]), "y": [2.5, np.inf]})
    for table in (Table.load(tmp_path / "table.xlsx"), Table.load(frame)):
        assert table.texts("case") == ["1", "2"]
        np.testing.assert_array_equal([table.numbers("x"), table.numbers("y")], [[1.234, NAN], [2.5, NAN]])


def test_thousands_marks_are_told_from_decimal_marks(load):
    table = load("case;a;b;c\np;1.234,5;1.234;1 234\nq;\u22120,5;2.000;NA\n")
    np.testing.assert_array_equal(
        [table.numbers(name) for name in "abc"], [[1234.5, -0.5], [1234, 2000], [1234, NAN]]
    )
    assert load('case,a,b\np,"1,234",0.5\n').numbers("a") == [1234]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("case;a\np;1,234\n", "row 2, column a: '1,234' has a decimal or a thousands comma"),
        ("case,a\np,1\nq,2\nr,approx 3\n", "row 4, column a: 'approx 3' is not a number"),
        ("case,a,a\np,1,2\n", "2 columns are named a"),
        ("case,a\np,1\nq,1\nr,1\ns,1\nt,1,5\n", "row 6 has 3 cells under 2 headings"),
        ("case,a\n", "no rows"),
        ("case,a\n" + "p,1\n" * (MAX_ROWS + 1), "over the limit"),
    ],
    ids=lambda text: text[:20],
)
def test_an_unclear_table_is_refused_with_its_cause(load, text, cause):
    with pytest.raises(InputError, match=cause):
        load(text).numbers_unless_text("a")


def test_other_encodings_are_refused_where_they_would_change_the_result(load):
    with pytest.raises(InputError, match="not UTF-8"):
        load("case,a\np,1\n", "utf-16")
    with pytest.raises(InputError, match="not UTF-8"):
        _ = Records.of(load("case,a\nRen\u00e9,1\n", "cp1252"), None, Columns()).cases


def test_a_row_of_units_is_no_case(load):
    assert Records.of(load("case,age,volume\n,years,mm3\np,60,5\n"), None, Columns()).ages().tolist() == [60]


def test_written_text_cannot_start_a_formula(tmp_path):
    write_table(tmp_path / "out.csv", {"=name": ["=1+1", "@x", "-x", "plain"], "p": [-0.5, NAN, 1, 2.0]})
    assert (tmp_path / "out.csv").read_text().split() == [
        "'=name,p",
        "'=1+1,-0.5",
        "'@x,",
        "'-x,1",
        "plain,2.0",
    ]


@pytest.mark.parametrize(
    ("cells", "classes", "names"),
    [
        ([" hgg", "Lgg", "", "High-grade"], [1, 0, UNKNOWN, 1], ["LGG", "HGG"]),
        ([2, 3.0, "4", "WHO IV", "Grade II"], [0, 0, 1, 1, 0], ["grade 2-3", "grade 4"]),
        ([0, 1, 1], [0, 1, 1], ["LGG", "HGG"]),
    ],
)
def test_grades_in_their_usual_spellings(cells, classes, names):
    outcomes = read_outcomes("grade", records(Grade=cells))
    assert (outcomes.classes.tolist(), list(outcomes.class_names.values())) == (classes, names)


def test_a_censored_patient_counts_only_where_the_class_is_certain():
    days = [250, 251, 500, 501, 100, 499, 500, "ALIVE (361 days later)", "ALIVE (900 days later)", 300, ""]
    events = [1, 1, "dead", 1.0, 0, "alive", 0, 1, "", "", 1]
    classes = read_outcomes("survival", records(survival_days=days, event=events)).classes
    assert classes.tolist() == [0, 1, 1, 2, UNKNOWN, UNKNOWN, 2, UNKNOWN, 2, UNKNOWN, UNKNOWN]


@pytest.mark.parametrize(
    ("task", "cells", "cause"),
    [
        ("grade", {"x": [1]}, "no column grade; name it with --grade-column"),
        ("grade", {"grade": ["HGG", "benign"]}, "row 2, column grade: 'benign' is not a grade"),
        ("grade", {"grade": [1, -1]}, "'-1' is not a grade"),
        ("survival", {"survival_days": [-3]}, "not a number of days"),
        ("survival", {"survival_days": [3], "event": [2]}, "not an event"),
        ("survival", {"survival_days": [3], "1-dead 0-alive": [0]}, "1-dead 0-alive may say who died"),
    ],
)
def test_an_unclear_outcome_is_refused_with_its_cause(task, cells, cause):
    with pytest.raises(InputError, match=cause):
        read_outcomes(task, records(**cells))


def test_labels_join_by_case_and_not_by_order():
    labels = {"ID": ["P2", "p9", "p00"], "WHO": [2, 4, 4], "Age at MRI": [30, 40, 50]}
    joined = records(labels, columns=Columns(grade="who"), x=[1, 2, 3])
    assert read_outcomes("grade", joined).classes.tolist() == [1, UNKNOWN, 0]
    np.testing.assert_array_equal(joined.ages(), [50, NAN, 30])
    assert records(labels, only=["WHO=4"], x=[1, 2, 3]).cases == ["p0"]
    assert records(labels, only=["case != p1"], x=[1, 2, 3]).cases == ["p0", "p2"]


def test_numbered_cases_join_names_that_end_in_their_number():
    labels = Table.load({"Brats20ID": ["Set20_002", "Set20_001"], "Age": [60, 70]})
    assert Records.of(Table.load({"VolumeID": [1, 2]}), labels, Columns()).ages().tolist() == [70, 60]


@pytest.mark.parametrize(
    ("labels", "cause"),
    [
        ({"case": ["p0", "p0"], "age": [1, 2]}, "rows 1 and 2 are the same case"),
        ({"case": ["q"]}, "none of the cases"),
    ],
)
def test_labels_that_do_not_fit_are_refused(labels, cause):
    with pytest.raises(InputError, match=cause):
        records(labels, x=[1])
