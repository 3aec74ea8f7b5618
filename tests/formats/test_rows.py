import codecs
import copy
import csv
import io
import json
import pickle
import time

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from pytest_replay.errors import ReplayError
from pytest_replay.formats.rows.reading import read_rows
from pytest_replay.formats.text import decode_text

CLEAN = "id,Order ID,note\n007,1.50,café €5\nb2,NO,\n"
ROWS = [{"id": "007", "order_id": "1.50", "note": "café €5"}, {"id": "b2", "order_id": "NO", "note": ""}]
quick = settings(derandomize=True, max_examples=50, deadline=None, database=None)


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    folder = tmp_path_factory.mktemp("rows")

    def read(suffix, content, **options):
        path = folder / f"log.{suffix}"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_rows(path, **options)

    return read


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"])
def test_text_is_the_same_however_it_was_saved(encoding, newline):
    assert decode_text(CLEAN.replace("\n", newline).encode(encoding), "prompt.txt") == CLEAN


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("", "utf-8"),
        ("„Gruß“ äöüß", "cp1252"),
        ("it’s €5 São it’s", "cp1252"),
        ("½ , Åsa £3", "utf-16-be"),
        ('<meta charset="windows-1252"> café ── 😀', "utf-8"),
        ("Верните деньги за заказ 1042\n", "utf-16-le"),
        ("<<<<<<< SEARCH\nold\n=======\nnew\n>>>>>>> REPLACE\n", "utf-8"),
    ],
)
def test_unusual_prompts_are_kept(text, encoding):
    assert decode_text(text.encode(encoding), "prompt.txt") == text


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ("café\n".encode() + "café\n".encode("cp1252"), "2: not valid UTF-8"),
        ("Верните деньги за заказ".encode("cp1251"), "1: not valid UTF-8"),
        (codecs.BOM_UTF16_LE + b"a\0\n\0b", "2: not valid UTF-16"),
        (b"a long first line\nand a stray \0 byte", "2: a NUL byte"),
        (b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR", "3: a NUL byte"),
        (b"version https://git-lfs.github.com/spec/v1\noid sha256:00\n", "1: .* git lfs pull"),
    ],
)
def test_bytes_that_would_be_garbled_are_refused(data, message):
    with pytest.raises(ReplayError, match=f"^prompt.txt:{message}"):
        decode_text(data, "prompt.txt")


@pytest.mark.parametrize("key", ["id", "absent"])
@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        CLEAN.rstrip(),
        CLEAN + "\x1a",
        CLEAN.replace(",", ";"),
        CLEAN.replace(",", "|"),
        CLEAN.replace(",", ", "),
        CLEAN.replace(",", "\t").replace("\n", "\r\n").encode("utf-16"),
        CLEAN.replace("\n", "\r\r\n"),
        CLEAN.replace("\n", ",,\n"),
        CLEAN.replace("\n", "\n,,\n \n"),
        "sep=;\n" + CLEAN.replace(",", ";"),
        "Orders\n" + CLEAN,
        "Orders,,\nMarch,,\n,,\n" + CLEAN,
        "Orders, March\n" + CLEAN.replace(",", ";"),
        'Orders for "March"\n\n' + CLEAN,
        CLEAN.replace("id,Order ID,note", " ID ,order-id\xa0,NOTE"),
        ",id,Order ID,note\n,007,1.50,café €5\n,b2,NO,\n",
    ],
)
def test_a_table_as_people_save_it_reads_like_the_clean_one(read, content, key):
    assert read("csv", content, key=key) == ROWS


@pytest.mark.parametrize(
    ("content", "rows"),
    [
        ("Orders, March\n\nid,n\na,1\n", [{"id": "a", "n": "1"}]),
        ("Exported,today\nid,n,m\na,1,2\n", [{"id": "a", "n": "1", "m": "2"}]),
        ("id;Sum, EUR\na;1,50\n", [{"id": "a", "sum_eur": "1,50"}]),
        ("name,tags\nAna,a;b\nBo,c;d\n", [{"name": "Ana", "tags": "a;b"}, {"name": "Bo", "tags": "c;d"}]),
        ("lang,n\nen,1\n\nid,2\n", [{"lang": "en", "n": "1"}, {"lang": "id", "n": "2"}]),
        ("text\nhi; there\nbye\n", [{"text": "hi; there"}, {"text": "bye"}]),
        ('id,text\na," x, ""y""\r\n\r\nz "\n', [{"id": "a", "text": ' x, "y"\n\nz '}]),
        ('id, text, n\na, "x,y,z", 1\n', [{"id": "a", "text": "x,y,z", "n": "1"}]),
        ('id, text\na," x"\n', [{"id": "a", "text": " x"}]),
        ('id, n, text\na, 1,"x, y"\n', [{"id": "a", "n": "1", "text": "x, y"}]),
        ("id,text\n#1, padded \n", [{"id": "#1", "text": " padded "}]),
    ],
)
def test_cells_are_not_mistaken_for_layout(read, content, rows):
    assert read("csv", content) == rows


def test_a_table_row_answers_to_the_header_as_typed(read):
    first = read("TSV", CLEAN.replace(",", "\t"))[0]
    for row in (first, first.copy(), copy.deepcopy(first), pickle.loads(pickle.dumps(first))):
        assert row["Order ID"] == row.get("ORDER ID ") == row["order_id"] == "1.50"
        assert "Order ID" in row and "Total" not in row and 1 not in row
        assert row.get("Total", 0) == 0
        assert json.loads(json.dumps(row)) == ROWS[0]
        with pytest.raises(KeyError, match="Total"):
            row["Total"]


@pytest.mark.parametrize(
    ("suffix", "content"),
    [
        ("jsonl", '{"id": 1}\r\n\r\n\ufeff{"id": 2}'),
        ("ndjson", '{"id": 1}\n{"id": 2}\n'.encode("utf-16")),
        ("json", '[{"id": 1}, {"id": 2}]'),
        ("json", '{"id": "export", "tags": ["a"], "errors": [], "events": [{"id": 1}, {"id": 2}]}'),
        ("yaml", "- id: 1\n- id: 2\n"),
        ("yml", "version: 3\ncases:\n  - id: 1\n  - id: 2\n"),
        ("yaml", "---\nid: 1\n---\nid: 2\n---\n"),
        ("yaml", "- id: 1\n---\n- id: 2\n"),
    ],
)
def test_every_shape_of_document_gives_its_rows_in_order(read, suffix, content):
    assert read(suffix, content) == [{"id": 1}, {"id": 2}]


@pytest.mark.parametrize(
    "typed",
    [
        "2024-03-01",
        "2024-03-01 10:00:00",
        "NO",
        "yes",
        "on",
        "007",
        "1:30",
        "1_000",
        "0x1F",
        "+49",
        ".inf",
        "1e999",
    ],
)
def test_yaml_keeps_text_as_typed(read, typed):
    assert read("yaml", f"- {typed}: {typed}\n") == [{typed: typed}]


def test_yaml_keeps_the_meaning_of_json_values(read):
    rows = read("yaml", "- 1: [25, -1.5, 1e3, true, False, null, ~, '25', !!str 25] # note\n  null:\n")
    assert json.dumps(rows) == '[{"1": [25, -1.5, 1000.0, true, false, null, null, "25", "25"], "null": null}]'


def test_yaml_rows_share_defaults_but_not_objects(read):
    rows = read("yaml", "base: &b {n: 1, tags: [x]}\ncases:\n- {n: 2, <<: *b}\n- {<<: [*b, {n: 3}]}\n")
    assert rows == [{"n": 2, "tags": ["x"]}, {"n": 1, "tags": ["x"]}]
    assert rows[0]["tags"] is not rows[1]["tags"]


def test_a_python_tag_executes_nothing(read, tmp_path):
    with pytest.raises(ReplayError, match=":1: the tag '!!python"):
        read("yaml", f"- id: !!python/object/apply:os.mkdir ['{tmp_path / 'made'}']\n")
    assert not (tmp_path / "made").exists()


BOMB = "- {a0: &a0 [x], " + ", ".join(f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 9}]" for n in range(12)) + "}"
BROKEN = [
    ("txt", CLEAN, "1: unknown kind of file"),
    ("xlsx", b"PK\x03\x04", "1: this is a spreadsheet"),
    ("csv", b"PK\x03\x04", "1: this is a spreadsheet"),
    ("csv", " \n", "1: the file is empty"),
    ("csv", "id,n\n,\n", "1: the file has no rows"),
    ("csv", ",,\n", "1: the file has no rows"),
    ("csv", '{"id": 1, "n": 2}\n{"id": 2, "n": 3}\n', "1: this looks like JSON"),
    ("csv", 'sep=,\nid,n\n"a\nb",1\nc\n', "5: this row has 1 cell, but the header on line 2 has 2"),
    ("csv", '"name,note\nAna,"x"\nBo,y\nCy,z\n', "1: a quote in this row is not closed"),
    ("csv", "id,n\na,1,2\n", "2: this row has 3 cells"),
    ("csv", "id,text,note\na,hi,\nb,hi, there,\n", "3: this row has 4 cells"),
    ("csv", "name,tags\nAna,a;b,x\nBo,c;d\n", "2: this row has 3 cells"),
    ("csv", "id,Order ID,order_id\na,1,2\n", "1: duplicate header: columns 2 and 3"),
    ("csv", "id,,n\na,,1\nb,x,2\n", "3: 'x' is in column 2, which has no name"),
    ("csv", "name,\nAna,\nBo,note\nCy,\n", "3: 'note' is in column 2"),
    ("csv", 'id,n\na,1\nb,"2\nc,3\n', "3: a quote in this row is not closed"),
    ("csv", 'id,n\na,"1\nb,"2"\n', "2: a quote in this row is not closed"),
    ("csv", "id,n\na,1\n\ufeffid,n\nb,2\n", "3: the header is repeated"),
    ("csv", "a1,25.00\na2,30.00\n", "1: this should be the header"),
    ("csv", "name;sum,eur\nAna;1,50\n", "1: both ',' and ';'"),
    ("csv", "Orders, March\nid,n\na,1\n", "1: either this line or line 2"),
    ("csv", "text\nHello, world\nBye, now\n", "1: either this line or line 2"),
    ("csv", "id\n<<<<<<< HEAD\na\n=======\nb\n>>>>>>> main\n", "2: a merge-conflict marker"),
    ("jsonl", '{"id": 1}\n\n{"id": 2', "3: bad JSON"),
    ("jsonl", '{"id": 1}\n[1]\n', "2: a row must be an object"),
    ("jsonl", '{"id": 1}\n{"id": 1, "id": 2}\n', "2: duplicate key 'id'"),
    ("json", "[]", "1: the file has no rows"),
    ("json", '{"events": []}', "1: the file has no rows"),
    ("json", "3", "1: this is a single value"),
    ("json", '{"id": 1}', "1: this object holds no list"),
    ("json", '{"id": 1}\n{"id": 2}', "2: bad JSON .* .jsonl"),
    ("json", '{"rows": [\n{"a": ["]\\"", {}]},\nnull]}', "3: a row must be an object"),
    ("json", '[{"a": 1},\n{"a": {"b": 1,\n"b": 2}}]', "3: duplicate key 'b'"),
    ("json", '[\n{"a": NaN}]', "2: 'NaN' is not a JSON number"),
    ("json", '[\n{"a": NaNx}]', "2: 'NaNx' is not a JSON number"),
    ("json", '{"a": [{}],\n"b": [{}]}', "2: both 'a' and 'b'"),
    ("json", '{"id": 1, "items": [{"sku": 2}]}', "1: this object has 'id'"),
    ("json", "[" * 5000, "1: the nesting is over the limit of 100 levels"),
    ("yaml", "# nothing yet\n", "1: the file has no rows"),
    ("yaml", "- id: 1\n- text\n", "2: a row must be an object"),
    ("yaml", "id: 1\n---\ntext\n", "3: a row must be an object"),
    ("yaml", "- id: 1\n  id: 2\n", "2: duplicate key 'id'"),
    ("yaml", '- id: 1\n- id: "2\n- id: 3\n', "2: bad YAML"),
    ("yaml", "- id: 1\n\tn: 2\n", "2: bad YAML"),
    ("yaml", "- id: 1\n- id: \x07\n", "2: YAML does not allow"),
    ("yaml", "- id: é€😀\n  text: refund order #1042\n", "2: YAML would drop '#1042'"),
    ("yaml", "- {text: Hello, world}\n", "1: 'world' has no value"),
    ("yaml", "- text: {{name}}\n", "1: a key must be plain text"),
    ("yaml", "- &a {self: *a}\n", r"1: \*a refers to no finished anchor"),
    ("yaml", "- " * 5000, "1: the nesting is over the limit of 100 levels"),
    ("yaml", BOMB, "1: what aliases stand for is over the limit"),
]


@pytest.mark.parametrize(
    ("suffix", "content", "message"), BROKEN, ids=[f"{suffix}:{message}" for suffix, _, message in BROKEN]
)
def test_a_broken_or_ambiguous_file_is_refused_with_line_and_cause(read, suffix, content, message):
    with pytest.raises(ReplayError, match=rf"log\.{suffix}:{message}"):
        read(suffix, content)


@pytest.mark.parametrize(("suffix", "megabytes"), [("csv", 256), ("yaml", 64)])
def test_a_file_that_is_too_large_is_refused_unread(tmp_path, suffix, megabytes):
    with (path := tmp_path / f"log.{suffix}").open("wb") as file:
        file.truncate(megabytes * 2**20 + 1)
    with pytest.raises(ReplayError, match=f":1: the size is over the limit of {megabytes} MB"):
        read_rows(path)


def test_a_path_that_is_not_a_file_is_refused(tmp_path):
    with pytest.raises(ReplayError, match="log.csv:1: no such file"):
        read_rows(tmp_path / "log.csv")
    with pytest.raises(ReplayError, match=":1: this is a folder"):
        read_rows(tmp_path)


def as_table(rows, delimiter=","):
    out = io.StringIO()
    writer = csv.DictWriter(out, list(rows[0]), delimiter=delimiter)
    writer.writeheader()
    writer.writerows(rows)
    return out.getvalue()


def as_json_lines(rows):
    return "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in rows)


def as_yaml(rows):
    return "".join(f"- id: {row['id']}\n  text: {row['text']}\n" for row in rows)


@pytest.mark.parametrize(
    ("suffix", "write"),
    [("csv", as_table), ("jsonl", as_json_lines), ("json", json.dumps), ("yaml", as_yaml)],
)
def test_long_logs_and_long_cells_are_read_whole(read, suffix, write):
    rows = [{"id": f"e{n}", "text": "hi" if n else "a, b; " * 100_000 + "c"} for n in range(10_000)]
    limit, started = csv.field_size_limit(), time.process_time()
    assert read(suffix, write(rows)) == rows
    assert time.process_time() - started < 5
    assert csv.field_size_limit() == limit


texts = st.text("aé€1 ,;|\t\n\"'\\:#-\u2028", max_size=8)
values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | texts,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(texts, inner, max_size=3),
    max_leaves=4,
)


@quick
@given(
    cells=st.lists(st.tuples(texts, texts), min_size=1, max_size=4),
    first=st.sampled_from(["id", "name"]),
    delimiter=st.sampled_from(",;\t"),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "utf-16-be"]),
)
def test_tables_round_trip(read, cells, first, delimiter, encoding):
    rows = [{first: f"e{n}", "a": a, "b": b} for n, (a, b) in enumerate(cells)]
    assert read("csv", as_table(rows, delimiter).encode(encoding)) == rows


@quick
@given(rows=st.lists(st.dictionaries(texts, values, max_size=3), min_size=1, max_size=3))
def test_documents_round_trip(read, rows):
    for suffix, write in [("jsonl", as_json_lines), ("json", json.dumps), ("yaml", yaml.safe_dump)]:
        assert json.dumps(read(suffix, write(rows)), sort_keys=True) == json.dumps(rows, sort_keys=True)
