import gzip

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pgmkit.errors import DataError, LimitError, StorageError
from pgmkit.io import files, numbers, read_table, read_wonder, write_csv
from pgmkit.io.periods import Timeline

CLEAN = (
    "fips,county,date,deaths,income\n"
    "06001,Alameda,2020-03-02,12,1234.5\n"
    "35013,Doña Ana,2020-03-16,Suppressed,-0.25\n"
    "06003,Alpine,2020-03-16,,7\n"
)
TABLE = pd.DataFrame(
    {
        "fips": ["06001", "35013", "06003"],
        "county": ["Alameda", "Doña Ana", "Alpine"],
        "date": pd.to_datetime(["2020-03-02", "2020-03-16", "2020-03-16"]).as_unit("us"),
        "deaths": [12, "Suppressed", np.nan],
        "income": [1234.5, -0.25, 7],
    }
)


@pytest.fixture
def saved(tmp_path):
    def save(content, name="t.csv"):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return tmp_path / name

    return save


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("cp1252"),
        CLEAN.replace(",", "\t").encode("utf-16"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("\n", ",,\r\n,,,,,,\r\n"),
        CLEAN.replace(",", " , "),
        CLEAN.replace(",", ";").replace(".", ",").replace("1234", "1.234"),
        "sep=|\n" + CLEAN.replace(",", "|"),
        CLEAN.replace("1234.5", '"$1,234.50"').replace("-0.25", "(0.25)"),
        CLEAN.replace("2020-03-02", "2/3/20").replace("2020-03-16", "16/3/20"),
        CLEAN.replace("Suppressed", "SUPPRESSED").replace(",,", ",n/a,"),
        "Deaths by county, 2020\n\n" + CLEAN + "Total,,,12,1241.25\n\nSource: made up\n",
        CLEAN + "\nSource: made up, 2024\n",
        CLEAN + "\nData as of March 1, 2024\n",
        CLEAN + "State total,,,12,\n",
        CLEAN.replace("06001", "Total (all counties),,,12,\n06001"),
        CLEAN.replace("income\n", "income\n,,,(count),(USD)\n"),
        CLEAN.replace("06003", CLEAN.split("\n")[0] + "\n06003"),
    ],
)
def test_files_as_people_save_them(saved, content):
    pd.testing.assert_frame_equal(read_table(saved(content)), TABLE)


def test_other_containers(saved, tmp_path):
    with pd.ExcelWriter(tmp_path / "t.xlsx") as book:
        pd.DataFrame({"About": ["Made up"]}).to_excel(book, sheet_name="Cover", index=False)
        TABLE.to_excel(book, sheet_name="Data", index=False, startrow=2, startcol=1)
    pd.testing.assert_frame_equal(read_table(tmp_path / "t.xlsx"), TABLE)
    pd.testing.assert_frame_equal(read_table(saved(gzip.compress(CLEAN.encode()), "t.gz")), TABLE)
    plain = TABLE.drop(columns="deaths")
    plain.set_index("fips").to_parquet(tmp_path / "t.parquet")
    pd.testing.assert_frame_equal(read_table(tmp_path / "t.parquet"), plain)


def test_two_tables_in_a_workbook_need_a_choice(tmp_path):
    with pd.ExcelWriter(tmp_path / "t.xlsx") as book:
        TABLE.to_excel(book, sheet_name="2020", index=False)
        TABLE[:2].to_excel(book, sheet_name="2021", index=False)
    with pytest.raises(DataError, match="sheet=: '2020', '2021'"):
        read_table(tmp_path / "t.xlsx")
    assert len(read_table(tmp_path / "t.xlsx", sheet="2021")) == 2


def test_what_is_set_aside_is_told(saved):
    notes = read_table(saved("A title\n" + CLEAN + "Total,,,12,\n")).attrs["notes"]
    assert "'A title'" in notes[0] and "'Total 12'" in notes[1]
    notes = read_table(saved("a,x\n1,1.5\n2,about 2\n3,3.5\n")).attrs["notes"]
    assert "'about 2' in row 3" in notes[0]


@pytest.mark.parametrize(
    ("content", "column"),
    [
        ("county,n\nKern,1\nLos Angeles,\n", ["Kern", "Los Angeles"]),
        ("county,n\nKern,1\n\nLos Angeles,\n", ["Kern", "Los Angeles"]),
        ("county,n\n\nKern,Suppressed\nLake,1\n", ["Kern", "Lake"]),
        ("age,n\nTotal,1\nOld,1\nTotal,2\n", ["Total", "Old", "Total"]),
        ("what,n\nTotal rain,9\nSun,1\nSnow,2\n", ["Total rain", "Sun", "Snow"]),
        ("ward,n\nAll Saints,3\nEast,1\nWest,2\n", ["All Saints", "East", "West"]),
        ("code,n\n1.1,1\n1.2,1\n1.10,2\n", ["1.1", "1.2", "1.10"]),
        ("dose,n\n0.1,1\n0.37,1\n0.10,2\n", [0.1, 0.37, 0.1]),
        ("month;n\n12.2020;1\n01.2021;2\n", ["2020-12", "2021-01"]),
        ("x\tn\n1.250\t1\n1\t2\n", [1.25, 1]),
        ("country,n\nNA,1\nZA,2\n", ["NA", "ZA"]),
        ("county\nLos Angeles\nSan Diego\n", ["Los Angeles", "San Diego"]),
        ("name,n\n斑惨摆糕斑,1\n", ["斑惨摆糕斑"]),
        ("share,n\n12.5%,1\n7%,2\n", [0.125, 0.07]),
    ],
)
def test_data_is_not_mistaken_for_decoration(saved, content, column):
    assert read_table(saved(content)).iloc[:, 0].tolist() == column


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "empty"),
        ("a,b\n", "no data"),
        ("a,a\n1,2\n", "repeats a"),
        ("1,2\n3,4\n", "looks like data"),
        ("a,b\nx,1\ny,1,204\nz,3\n", "Row 3 has 3 cells"),
        ("a,b\nx,1,204\ny,2,204\n", "Row 2 has 3 cells"),
        ('a,b\n"x,1\ny,2\n', "Row 2 has a quotation mark"),
        ("a\tb\nx\t250.100\ny\t987\n", "could be 250.1 or 250100"),
        ("a;b\n01.2020;1.234\n", "could be 1.234 or 1234"),
        ("a;b\n2020.01;1.234\n", "could be 1.234 or 1234"),
        ("a;b\nx;1.234\n", "row 2 of column 'b', '1.234' could be 1.234 or 1234"),
    ],
)
def test_faults_name_the_file_and_the_cause(saved, content, message):
    with pytest.raises(DataError, match=rf"t\.csv: .*{message}"):
        read_table(saved(content))


def test_totals_within_the_table_are_pointed_out(saved, caplog):
    read_table(saved("year,area,n\n2020,a,1\n2020,Total,1\n2021,a,2\n2021,Total,2\n"))
    assert "Rows 3, 5 are labelled as totals" in caplog.text


def test_dates_that_a_spreadsheet_half_converted_are_no_times(tmp_path):
    days = [pd.Timestamp("2021-11-03"), pd.Timestamp("2021-12-03"), "13/03/2021"]
    pd.DataFrame({"day": days, "n": 1}).to_excel(tmp_path / "t.xlsx", index=False)
    with pytest.raises(DataError, match="swaps them with the month"):
        Timeline.from_values(read_table(tmp_path / "t.xlsx").day)


def test_a_short_year_that_may_come_first_needs_a_choice(saved):
    path = saved("day,n\n21-03-01,1\n21-03-02,1\n")
    assert read_table(path).day.tolist() == ["21-03-01", "21-03-02"]
    assert read_table(path, dayfirst=True).day.dt.year.tolist() == [2001, 2002]


@given(st.lists(st.from_regex(r"\A(-?[0-9]{1,4}([.,][0-9]{1,4})?)?\Z"), min_size=1, max_size=4))
def test_numbers_read_at_once_are_those_read_one_by_one(texts):
    if found := numbers.parse_bare(texts):
        singly = [numbers.parse_number(text, found[1] or ".") if text else np.nan for text in texts]
        np.testing.assert_array_equal(found[0], singly)


def test_options_settle_ambiguity(saved):
    path = saved("day;n\n01/02/2024;1.234\n")
    assert read_table(path, decimal=".").iloc[0].tolist() == ["01/02/2024", 1.234]
    row = read_table(path, decimal=",", dayfirst=True).iloc[0]
    assert row.tolist() == [pd.Timestamp("2024-02-01"), 1234]


def test_absent_damaged_and_huge_files(saved, tmp_path, monkeypatch):
    for path in (
        tmp_path / "no.csv",
        tmp_path,
        saved(gzip.compress(b"a,b")[:10] + b"\xff" * 20, "damaged.gz"),
        *(saved("x", f"t.{e}") for e in ("xlsx", "parquet", "gz")),
    ):
        with pytest.raises(DataError, match=path.name):
            read_table(path)
    monkeypatch.setattr(files, "MAX_BYTES", 100)
    with pytest.raises(LimitError):
        read_table(saved(gzip.compress(b"a,b\n" * 100), "t.csv.gz"))


WONDER = """"Notes"\t"County"\t"County Code"\t"Month Code"\tDeaths\tCrude Rate
\t"A County, CA"\t"06001"\t"2020/01"\t25\t1.5
\t"A County, CA"\t"06001"\t"2020/02"\t12\tUnreliable
"Total"\t"A County, CA"\t"06001"\t\t37\t2.2
\t"B County, CA"\t"06003"\t"2020/01"\tSuppressed\tSuppressed
\t"B County, CA"\t"06003"\t"2020/02"\t0\t0.0 (Unreliable)
"Total"\t\t\t\t41\t2.0
"---"
"Dataset: Made up"
"Show Zero Values: True"
"Show Suppressed: True"
"---"
Caveats:
"1. A caveat."
"""


@pytest.mark.parametrize("sep", ["\t", ","])
def test_wonder(saved, sep):
    table = read_wonder(saved(WONDER.replace("\t", sep), "export.txt"))
    assert list(table) == ["county", "county_code", "month_code", "deaths", "crude_rate"]
    assert table.deaths.tolist() == [25, 12, "Suppressed", 0]
    assert table.county_code.tolist() == ["06001", "06001", "06003", "06003"]
    assert "2 WONDER total" in table.attrs["notes"][0]
    assert table.attrs["wonder"][-1] == "1. A caveat."


def test_wonder_as_text_with_the_name_of_a_workbook(saved):
    assert len(read_wonder(saved(WONDER, "export.xls"))) == 4


def test_wonder_with_hidden_rows_warns(saved, caplog):
    read_table(saved(WONDER.replace("Suppressed: True", "Suppressed: False")))
    assert "hides rows (Suppressed)" in caplog.text


def test_written_text_is_no_formula(tmp_path):
    table = pd.DataFrame({"=name": ["=1+1", "@a", "-x", "a\r=1", "Doña"], "x": -1.5})
    write_csv(table.set_index("=name"), tmp_path / "t.csv")
    cells = pd.read_csv(tmp_path / "t.csv")
    assert cells["'=name"].tolist() == ["'=1+1", "'@a", "'-x", "a\r=1", "Doña"]
    pd.testing.assert_frame_equal(read_table(tmp_path / "t.csv"), table)


def test_a_written_file_is_what_its_name_says(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    write_csv(TABLE, "~/t.csv.gz")
    pd.testing.assert_frame_equal(read_table(tmp_path / "t.csv.gz"), TABLE)
    with pytest.raises(DataError, match="would hold CSV"):
        write_csv(TABLE, tmp_path / "t.xlsx")


def test_a_failed_write_keeps_the_old_file(saved, tmp_path, monkeypatch):
    def full_disk(path, data):
        path.write_text("half")
        raise OSError(28, "No space left on device")

    path = saved("old")
    monkeypatch.setattr(type(path), "write_bytes", full_disk)
    with pytest.raises(StorageError, match="No space"):
        write_csv(TABLE, path)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


@given(st.lists(st.tuples(st.integers(0, 999), st.floats(-1e30, 1e30)), min_size=1, max_size=8))
def test_codes_and_floats_survive_a_round_trip(tmp_path_factory, rows):
    table = pd.DataFrame([(f"{code:05d}", x) for code, x in rows], columns=["fips", "x"])
    path = tmp_path_factory.getbasetemp() / "round.csv"
    write_csv(table, path)
    pd.testing.assert_frame_equal(read_table(path), table, check_exact=True)


def test_wonder_weeks_become_dates(saved):
    weeks = "".join(f",w,{code},12\n" for code in ["2020/01", "2020/53", "2021/01"])
    table = read_wonder(saved("Notes,MMWR Week,MMWR Week Code,Deaths\n" + weeks))
    assert table.week_ending.astype(str).tolist() == ["2020-01-04", "2021-01-02", "2021-01-09"]
