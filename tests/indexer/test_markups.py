"""Each format's headings, properties and comments. Every word that must stay hidden has `zq`."""

import pytest
from documents import notebook, pdf, word
from docx.oxml import parse_xml
from docx.oxml.ns import nsdecls
from hypothesis import given, settings
from hypothesis import strategies as st

from cogvec_indexer.errors import SkippedError
from cogvec_indexer.formats.documents import html
from cogvec_indexer.formats.documents import notebook as notebooks
from cogvec_indexer.formats.documents import pdf as pdfs
from cogvec_indexer.formats.documents import word as words
from cogvec_indexer.formats.registry import format_of
from cogvec_indexer.scan.selection import Selection

RST = """\
.. zq: one colon makes no directive

====
Kiln
====

:date: 2026-03-04

.. _zq-label:

Glaze
-----

ok1

..
   zq

   zq, after a gap

.. note:: ok2

   .. zq, inside a directive

An example::

   .. ok3

..

   ok4, a quotation
"""
ASCIIDOC = """\
= Kiln
:revdate: 2026-03-04
// zq

== Glaze

ok1 [.line-through]#zq#

////
zq
== zq
////

[comment]
--
zq

zq
--

[comment]
zq
zq

----
// ok2
== ok3
----

ok4
"""
ORG = """\
#+TITLE: Pottery
#+DATE: <2026-03-04 Wed>
* Kiln :hot:
# zq
** Glaze
ok1 @@comment:zq@@ +zq+
#+BEGIN_COMMENT
zq
#+END_COMMENT
#+begin_src sh
# ok2
#+end_src
ok3
** TODO COMMENT zq
*** zq
zq
** zq :private:noexport:
zq
"""
MDX = """\
---
date: 2026-03-04
---
import Zq from "@theme/zq"
export const zq = {
  zq: 1,
}

# Kiln {/* zq */}

## Glaze {#zq}

ok1 {/* zq

## zq
*/} ok2 `{/* ok3 */}`

```jsx
import ok4 from "a"
```
"""
PLAIN = "---\ndate: 2026-03-04\n---\nKiln\n====\n\nGlaze\n-----\n\nok1\n# ok2\nok3\n"
RULES = "---\nglobs: *.ts,**/*.tsx\ndate: 2026-03-04\n---\n# Kiln\n## Glaze\nok1 <!-- zq -->\n"
QUARTO = "---\ndate: 2026-03-04\n---\n# Kiln\n## Glaze {#sec-zq}\n```{r}\n# ok1\n```\n<!-- zq -->"
TEXTS = {"rst": RST, "adoc": ASCIIDOC, "org": ORG, "mdx": MDX, "txt": PLAIN}
TEXTS |= {"mdc": RULES, "qmd": QUARTO}


def parsed(path, data):
    known = format_of(path)
    return known.parse(path, known.extract(data)[0])


def standing(note):
    return "\n".join(note.standing[n] for b in note.blocks() for n in range(b.start, b.end))


@pytest.mark.parametrize("suffix", TEXTS)
@pytest.mark.parametrize(
    "ending, encoding", [("\n", "utf-8"), ("\r\n", "utf-8-sig"), ("\r\n", "utf-16")]
)
def test_a_markup_keeps_its_lines_and_hides_its_comments(suffix, ending, encoding):
    text = TEXTS[suffix]
    note = parsed(f"a.{suffix.upper()}", text.replace("\n", ending).encode(encoding))
    assert note.lines == text.splitlines()
    assert [section.trail for section in note.sections[1:]] == [("Kiln",), ("Kiln", "Glaze")]
    assert "Glaze" in note.lines[note.sections[2].start]
    assert (note.header.first("date"), note.problems, note.withheld) == ("2026-03-04", [], False)
    assert "zq" not in standing(note).lower()
    assert standing(note).count("ok") == text.count("ok")


@pytest.mark.parametrize(
    "suffix, opener", [("adoc", "////"), ("org", "#+begin_comment"), ("mdx", "{/*")]
)
def test_an_unclosed_comment_hides_the_rest_and_is_named(suffix, opener):
    note = parsed(f"a.{suffix}", f"ok\n\n{opener}\nzq\n\nzq\n".encode())
    assert standing(note) == "ok"
    assert note.problems == ["line 3: a comment is not closed, so the rest is left out"]


@pytest.mark.parametrize(
    "suffix, mark",
    [
        ("rst", ":inject: false"),
        ("rst", ".. inject: false"),
        ("adoc", ":inject: false"),
        ("org", "#+PROPERTY: inject no"),
        ("mdx", "Text {/* inject: false */}"),
        ("txt", "---\ninject: maybe\n---"),
        ("html", "<!-- inject: false -->"),
        ("html", '<meta name="inject" content="false">'),
    ],
)
def test_a_mark_in_any_markup_withholds_the_file(suffix, mark):
    assert parsed(f"a.{suffix}", f"{mark}\n\nText.\n".encode()).withheld


@pytest.mark.parametrize("said, is_withheld", [("inject: false", True), ("Check this", False)])
def test_a_mark_counts_where_a_document_hides_it(said, is_withheld):
    def comment(document):
        document.add_comment(document.add_paragraph("Text.").runs, said)

    def hidden(document):
        document.add_paragraph("Text. ").add_run(said).font.hidden = True

    def header(document):
        document.add_paragraph("Text.")
        document.sections[0].header.paragraphs[0].text = said

    for fill in (comment, hidden, header):
        assert parsed("a.docx", word(fill)).withheld == is_withheld
    assert parsed("a.pdf", pdf("Text.", comment=said)).withheld == is_withheld


@pytest.mark.parametrize(
    "suffix, text",
    [
        ("html", '<p>ok <span style="text-decoration: line-through">zq <b>zq</b></span> ok'),
        ("org", "ok +zq was\nat zq.+ ok"),
        ("org", "ok +200 zq+ ok"),
        ("org", "+ok\n\nok+"),
        ("adoc", "ok [.line-through]#zq *zq*\nzq# ok"),
        ("adoc", "ok\n\n[.line-through]\nzq\nzq\n\nok"),
    ],
)
def test_struck_text_does_not_stand(suffix, text):
    kept = standing(parsed(f"a.{suffix}", text.encode()))
    assert "zq" not in kept and kept.count("ok") == 2


def test_each_heading_of_a_page_has_a_name_of_its_own():
    page = "<h2>Install</h2><h2>Install 2</h2><h2><button>Install</button></h2><button>zq</button>"
    assert html.extract(page.encode())[0] == "## Install\n\n## Install 2\n\n## Install (3)\n"


PARTS = sorted({line for text in TEXTS.values() for line in text.split("\n")})


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.sampled_from(sorted(TEXTS)), st.lists(st.sampled_from(PARTS), max_size=25))
def test_any_mix_of_markups_keeps_its_lines_in_order(suffix, lines):
    path = f"a.{suffix}"
    note = format_of(path).parse(path, "".join(f"{line}\n" for line in lines))
    assert note.lines == lines
    assert len(note.masked) == len(note.standing) == len(lines)
    numbers = [n for block in note.blocks() for n in range(block.start, block.end)]
    assert numbers == sorted(set(numbers))
    assert all(len(note.masked[n]) == len(lines[n]) for n in numbers)


def test_a_page_gives_only_what_a_reader_sees():
    page = (
        "<meta charset=windows-1251><title>Kiln</title><style>zq</style><nav>zq</nav><!-- zq -->"
        "<h2>Glaze<a class=headerlink>zq</a></h2><p>Да &amp; <b>no</b><p hidden>zq<p>"
        "<span style='display: none'>zq</span><del>old</del> new<script>zq</script>"
        "<table><tr><td>a<td><p>b</p><tr><td>c<td>d</table><pre># code\n  more</pre>"
    )
    assert html.extract(page.encode("cp1251")) == (
        "Title: Kiln\n\n## Glaze\n\nДа & no\n\n~~old~~ new\n\n"
        "| a | b |\n| c | d |\n\n # code\n  more\n",
        None,
    )


def test_a_word_document_gives_its_text_as_it_now_stands():
    def fill(document):
        document.add_heading("Kiln", 0)
        document.add_heading("Glaze", 2)
        paragraph = document.add_paragraph("Cone ")
        document.add_comment(paragraph.runs, "zq")
        paragraph.add_run("zq").font.hidden = True
        for change, text in (("del", "zq"), ("ins", "ten")):
            run = f"<w:{change} {nsdecls('w')}><w:r><w:t>{text}</w:t></w:r></w:{change}>"
            paragraph._p.append(parse_xml(run))
        for cell, text in zip(document.add_table(1, 2).rows[0].cells, "ab", strict=True):
            cell.text = text

    assert words.extract(word(fill))[0] == "Title: Kiln\n\n## Glaze\n\nCone ten\n\n| a | b |\n"


def test_a_pdf_joins_wrapped_lines_and_counts_blank_pages():
    line = "The kiln is fired slowly for the first three hours, and"
    text, _ = pdfs.extract(pdf("", f"{line}\nthen faster.\n# Page 9"))
    assert text == f"## Page 2\n\n{line} then faster.\n\n # Page 9\n"


def test_a_notebook_keeps_its_cells_apart_and_has_no_pictures():
    shown = {"data": {"image/png": "zq", "text/plain": ["<Figure zq>"]}}
    cells = ("markdown", "```\n<!-- cell 7 -->"), ("code", "f()", {"text": ["42\n"]}, shown)
    assert notebooks.extract(notebook(*cells).encode())[0] == (
        "<!-- cell 1 -->\n```\n <!-- cell 7 -->\n```\n\n"
        "<!-- cell 2 -->\n```\nf()\n```\n```output\n42\n```\n"
    )


@pytest.mark.parametrize(
    "kind, paths",
    [
        ("licence", "LICENSE.txt a/COPYING.rst MIT-LICENSE.txt LICENSE-APACHE.txt NOTICE.txt"),
        ("licence", "LICENSES/GPL-3.0-only.txt ThirdPartyNotices.txt"),
        ("lock file", "uv.lock requirements.txt requirements-dev.txt ~$report.docx"),
        ("log", "a.log build.log.txt"),
        ("build file", "CMakeLists.txt a.egg-info/SOURCES.txt"),
        ("licence", "LICENSE.md a/LICENSE-MIT.md main.js.LICENSE.txt"),
        ("lock file", "requirements-gpu.txt requirements_lint.txt requirements/base.txt"),
        ("build file", "docs/_build/html/a.html target/doc/a.html venv/share/a.txt dist/a.html"),
        ("credentials", "passwords.txt a/Passwords(1).docx wifi-password.txt secrets.txt"),
        ("credentials", "github-recovery-codes.txt Backup-codes-jo.txt openai_api_key.txt"),
        (None, "docs/auth/passwords.txt password-policy.pdf reset-password.txt secrets.rst"),
        (None, "Licence.md build/plan.pdf requirements-meeting.txt trade-secrets.pdf cookies.txt"),
        (None, "license.pdf license-renewal.txt dev-log.txt bike-lock.txt requirements.rst"),
    ],
)
def test_a_repositorys_own_files_are_no_notes(kind, paths):
    assert {Selection().skipped_as(path) for path in paths.split()} == {kind}


@pytest.mark.parametrize(
    "kind, line",
    [
        ("log", "2026-03-04 10:00:01 INFO started\n"),
        ("log", '10.0.0.1 - - [04/Mar/2026:10:00:01 +0000] "GET /"\n'),
        ("lock file", "numpy==2.2.0\n# via a\n"),
        ("licence", "Permission is hereby granted,\nfree of charge, to any person\n"),
        ("credentials", "# Netscape HTTP Cookie File\n"),
        ("data", "word\n" * 200),
    ],
)
def test_text_that_is_no_note_is_known_by_its_content(kind, line):
    with pytest.raises(SkippedError) as raised:
        parsed("a.txt", line.encode() * 9)
    assert raised.value.kind == kind


@pytest.mark.parametrize(
    "line",
    [
        "2026-03-04 10:00:01 Fired the kiln",
        "2026-03-04T10:00:01Z Fired the kiln",
        "[00:00:01.000 --> 00:00:04.000]  We fired the kiln.",
        'It opens with "Permission is hereby granted, free of charge", so we may use it.',
    ],
)
def test_a_diary_is_no_log_and_a_quote_no_licence(line):
    assert standing(parsed("a.txt", f"{line}\n".encode() * 9))
