"""A file as people save it gives the clean file's rows, or a message that names the cause."""

import gzip

import pyarrow as pa
import pyarrow.parquet
import pytest

from hubbub_aggregator.files import DataFile
from hubbub_sketches import InputError
from hubbub_sketches.texts import canonical

CLEAN = "id,zip code,n\n1,00501,2\n2,é,3\n3,,4\n"
ROWS = [("00501", "2"), ("é", "3"), ("", "4")]


def read(tmp_path, content, wanted=("zip code", "n"), name="f.csv", **options):
    path = tmp_path / name
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    with DataFile(path, **options) as file:
        batches = [[canonical(list(column)) for column in batch] for batch in file.columns(wanted)]
    return [row for batch in batches for row in zip(*batch, strict=True)], +file.left_out


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        CLEAN.rstrip(),
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", "|"),
        CLEAN.replace(",", ", "),
        "sep=;\n" + CLEAN.replace(",", ";").replace("\n1", "\n1,5"),
        CLEAN.replace("zip code,n", " ZIP_Code , N"),
        "Sales report,,\n\n" + CLEAN + "\n\n",
        "zip code\n" + CLEAN,
        CLEAN.replace("\n2", "\n\n,,\n2"),
        '"id","zip code","n"\n"a,\n""b""","00501","2"\n2, "é",3\n5" disk,"",4\n',
        gzip.compress(CLEAN.encode()),
        '{"zip code": "00501", "n": 2}\n\n{"n": "3", "zip code": "\\u00e9"}\n{"n": 4}\n',
    ],
)
def test_variants_give_the_clean_rows(tmp_path, content):
    assert read(tmp_path, content)[0] == ROWS


def test_parquet(tmp_path):
    table = pa.table({"Zip Code": ["00501", "é", None], "n": [2, 3, 4]})
    pa.parquet.write_table(table, tmp_path / "written")
    assert read(tmp_path, (tmp_path / "written").read_bytes())[0] == ROWS


def test_a_named_encoding(tmp_path):
    assert read(tmp_path, CLEAN.encode("utf-16"), encoding="utf-16")[0] == ROWS


def test_columns_by_number(tmp_path):
    assert read(tmp_path, CLEAN.partition("\n")[2], ("2", "3"))[0] == ROWS
    assert read(tmp_path, CLEAN, ("2", "3"), header=True)[0] == ROWS


def test_one_column_keeps_commas_and_blanks(tmp_path):
    expected = [("a, b",), ("",), ("c",)]
    assert read(tmp_path, "a, b\n\nc\n\n\n", (), "f.txt")[0] == expected
    assert read(tmp_path, 'word\na, b\n\n"c"\n\n', ("word",))[0] == expected


def test_rows_are_left_out_by_reason(tmp_path):
    assert read(tmp_path, CLEAN + ",,\n4,5\n6,7,8,9\n") == (ROWS, {"empty_row": 1, "ragged": 2})
    assert read(tmp_path, '{"a": 1.10}\n{"a"\n5\n', ("a",)) == ([("1.10",)], {"not_json": 2})


def test_a_long_file_loses_no_row_between_reads(tmp_path):
    rows = "".join(f'{i},"line\nbreak {i}",{i}\n' for i in range(150_000))
    found, left_out = read(tmp_path, "id,zip code,n\n" + rows)
    assert (found, left_out) == ([(f"line\nbreak {i}", str(i)) for i in range(150_000)], {})


@pytest.mark.parametrize(
    ("content", "wanted", "cause"),
    [
        ("", ("n",), "empty"),
        (CLEAN, ("zip",), "no column 'zip'; the columns are 'id', 'zip code', 'n'"),
        (CLEAN, (), "choose a column"),
        (CLEAN, ("0",), "numbered from 1 to 3"),
        ("n,n\n1,2\n", ("n",), "2 columns are called 'n'"),
        (CLEAN.encode("cp1252"), ("n",), "--encoding"),
        (CLEAN.encode("utf-16-le"), ("n",), "--encoding"),
        (CLEAN.replace(",2\n", ',"2\n'), ("n",), "never closed"),
        (CLEAN.replace("00501", '"00501'), ("n",), "never closed"),
        (gzip.compress(CLEAN.encode())[:-9], ("n",), "ended before"),
        ('[{"n": 1}]', ("n",), "JSON Lines"),
        ("x" * 3_000_000, ("n",), "longer than"),
    ],
    ids=lambda given: str(given)[:20],
)
def test_what_cannot_be_read_says_why(tmp_path, content, wanted, cause):
    with pytest.raises(InputError, match=cause):
        read(tmp_path, content, wanted)
