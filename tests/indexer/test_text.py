import codecs
from datetime import date

import pytest
from hypothesis import given
from hypothesis import strategies as st

from cogvec_indexer import terms
from cogvec_indexer.dates import DateError, find_dates, parse_date
from cogvec_indexer.terms import query_terms, term_ids
from cogvec_indexer.text import decode, decode_with_doubt, split_lines

NOTE = "# Café\n\nThe naïve plan costs €5 in Zürich.\n"


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"])
def test_unicode_encodings_read_alike_without_a_warning(encoding):
    assert decode_with_doubt(NOTE.encode(encoding)) == (NOTE, None)


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        (NOTE, "cp1252"),
        ("# Café\n", "cp1252"),
        ("Купить молоко\n", "cp1251"),
        ("다음 주 화요일에 새 버전을 배포하기로 결정했습니다.\n" * 3, "cp949"),
        ("会议记录：下周二发布新版本，发布前需要完成数据库迁移。\n", "gb18030"),
        ("Мы решили отказаться от кэша, потому что он слишком дорого стоит.\n" * 3, "cp1251"),
        ("キャッシュは高すぎるので、使わないことに決めました。\n" * 3, "shift_jis"),
    ],
)
def test_legacy_encodings_are_read_and_named(text, encoding):
    read, doubt = decode_with_doubt(text.encode(encoding))
    assert read == text
    assert "not UTF-8" in doubt


def test_one_bad_byte_does_not_spoil_the_rest():
    read, doubt = decode_with_doubt(NOTE.encode() + b"\xff end")
    assert read == NOTE + "\ufffd end"
    assert f"byte {len(NOTE.encode())}" in doubt


@given(st.sampled_from([b"", codecs.BOM_UTF16_LE, codecs.BOM_UTF8]), st.binary(max_size=60))
def test_any_bytes_decode_to_text_that_can_be_stored(mark, data):
    text = decode(mark + data)
    assert text.encode().decode() == text


def test_lines_break_only_where_an_editor_breaks_them():
    assert split_lines("a\r\nb\rc\x0cd\u2028e\n\n") == ["a", "b", "c\x0cd\u2028e", ""]


@pytest.mark.parametrize(
    "written",
    [
        *("2026-03-14", "2026/3/14", "2026.03.14", "20260314", "14.3.2026", "14/03/2026"),
        *("3/14/2026", "14 March 2026", "MARCH 14th, 2026", "14-Mar-2026", "2026年3月14日"),
        *("2026-03-14T09:30:00Z", "2026-03-14 09:30", "14 March, 2026"),
    ],
)
def test_date_spellings(written):
    assert parse_date(written) == (date(2026, 3, 14).toordinal(),) * 2


def test_a_month_spans_its_days():
    february = date(2024, 2, 1).toordinal(), date(2024, 2, 29).toordinal()
    assert parse_date("2024-02") == parse_date("Feb 2024") == february


@pytest.mark.parametrize(
    ("written", "cause"),
    [("03/04/2026", "day-first"), ("2026-02-30", "calendar"), ("tuesday", "not a date")],
)
def test_unclear_dates_are_refused(written, cause):
    with pytest.raises(DateError, match=cause):
        parse_date(written)


@given(
    st.dates(date(1990, 1, 1), date(2090, 1, 1)), st.sampled_from(["%F", "%d %B %Y", "%b %d, %Y"])
)
def test_a_date_in_running_text_is_found_once(day, spelling):
    assert list(find_dates(f"on {day.strftime(spelling)}, at noon")) == [(day.toordinal(),) * 2]


@pytest.mark.parametrize(
    ("query", "text"),
    [
        ("running", "She runs."),
        ("config", "call loadConfig()"),
        ("src/io.py", "see app/src/io.py:42"),
        ("3.12.1", "on v3.12.1."),
        ("da nang", "Đà Nẵng"),
        ("ärger", "A\u0308RGER"),
        ("9fceb02", "9fceb02d0ae598e95dc970b74767f19372d61af8"),
    ],
)
def test_a_query_meets_other_spellings(query, text):
    assert {term.id for term in query_terms(query)} <= set(term_ids(text))


@given(st.text(max_size=80))
def test_a_text_holds_every_term_of_itself_as_a_query(text):
    assert {term.id for term in query_terms(text)} <= set(term_ids(text))


@given(
    st.from_regex(terms._PLAIN.pattern, fullmatch=True)
    | st.sampled_from(["The", "(I)", "Deadbeef1"])
)
def test_the_short_cut_for_plain_words_gives_what_the_rules_do(word):
    tokens = terms._TOKEN.finditer(word)
    assert terms.terms_of(word) == tuple(t for m in tokens for t in terms._token_terms(m[0]))
