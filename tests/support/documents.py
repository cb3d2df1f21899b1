"""Small PDF, docx and notebook files, for tests."""

import io
import json

import docx

PICTURE = "q 99 0 0 99 0 0 cm BI /W 1 /H 1 /BPC 8 /CS /G ID x EI Q"
_LOCK = f"/Encrypt <</Filter/Standard/V 1/R 2/P -4/O <{'1' * 64}>/U <{'2' * 64}>>> /ID [<01><01>]"


def pdf(*pages, encrypted=False, comment=""):
    """Each page is its lines of text, or `PICTURE`."""
    kids = " ".join(f"{3 + 2 * n} 0 R" for n in range(len(pages)))
    objects = ["<</Type/Catalog/Pages 2 0 R>>", f"<</Type/Pages/Kids[{kids}]/Count {len(pages)}>>"]
    font = "<</Font<</F<</Type/Font/Subtype/Type1/BaseFont/Helvetica>>>>>>"
    for page in pages:
        lines = "".join(f"({line})'" for line in page.split("\n"))
        content = page if page == PICTURE else f"BT /F 9 Tf 12 TL 20 700 Td {lines} ET"
        own = f"/MediaBox[0 0 612 792]/Resources{font}/Contents {len(objects) + 2} 0 R"
        own += f"/Annots[<</Subtype/Text/Rect[0 0 9 9]/Contents({comment})>>]" * bool(comment)
        objects.append(f"<</Type/Page/Parent 2 0 R{own}>>")
        objects.append(f"<</Length {len(content)}>>\nstream\n{content}\nendstream")
    body = "".join(f"{n} 0 obj\n{text}\nendobj\n" for n, text in enumerate(objects, 1))
    trailer = f"trailer\n<</Root 1 0 R {_LOCK if encrypted else ''}>>\n%%EOF\n"
    return f"%PDF-1.4\n{body}{trailer}".encode()


def word(fill):
    """The bytes of a document that `fill` has written to."""
    fill(document := docx.Document())
    document.save(stream := io.BytesIO())
    return stream.getvalue()


def notebook(*cells):
    """Each cell is its kind, its source and any outputs."""
    listed = [
        {"cell_type": kind, "source": source.splitlines(keepends=True), "outputs": outputs}
        for kind, source, *outputs in cells
    ]
    return json.dumps({"cells": listed, "nbformat": 4}, indent=1)
