"""The tools `advise`, `schema_review` and `schema_write`."""

import threading

from cogvec.attention.blocks import Block, title_of
from cogvec.attention.turn import Shelf
from cogvec.schemas import advice, discovery, lifecycle, views
from cogvec.schemas.library import Library
from cogvec.schemas.members import Member
from cogvec.server.kept import KeptCore
from cogvec.server.rescans import rescan
from cogvec.server.tools.calls import Advise, SchemaReview, SchemaWrite
from cogvec.server.tools.desk import Desk
from cogvec.server.tools.quoting import Reader, fitted
from cogvec_indexer.errors import CogvecError
from cogvec_indexer.scan import Problem
from cogvec_indexer.text import shorten

_TYPICAL_MEMBERS = 3
_GIST_CHARS = 160
_MEMBER_PASSAGES = 3
_MEMBER_CHARS = 1_000


def advise(desk: Desk, call: Advise) -> str:
    """The rules of all the agent's vaults that fire on some paths."""
    blocks = []
    for shelf in desk.shelves():
        found = advice.advise(shelf.core, desk.project, call.paths, desk.caller.session_id)
        sendable = _open_schemas(shelf)
        desk.notices += [] if shelf.domains else _skipped(found.problems)
        for rule in (rule for rule in found.schemas if rule.path in sendable):
            match = rule.matched_by[0]
            why = f"a standing rule for {match.path}, by {match.via} {match.value}"
            blocks.append(Block(rule.path, f"{desk.cite(shelf, rule.path)}: {why}", rule.summary))
    return fitted(blocks, call.budget, ["No rule applies." * (not blocks), *desk.notices])


def schema_review(desk: Desk, call: SchemaReview) -> str:
    """The own vault's schemas and candidates, or one of them in full."""
    shelf, name = desk.own(), call.name.strip()
    listing = views.list_schemas(shelf.core, desk.project)
    sendable = _open_schemas(shelf)
    schemas = [schema for schema in listing.schemas if schema.path in sendable]
    candidates = [] if any(s.name == name for s in schemas) else _open_candidates(desk, shelf)
    reader = Reader(shelf)
    if not name:
        blocks = [_schema(desk, shelf, schema) for schema in schemas]
        blocks += [_candidate(reader, candidate, _TYPICAL_MEMBERS) for candidate in candidates]
        counts = f"Schemas: {len(schemas)}. Candidates: {len(candidates)}."
        hint = "Give a name or an id to read its members." * bool(blocks)
        remarks = [f"{counts} {hint}", *desk.notices, *_skipped(listing.problems)]
        return fitted(blocks, call.budget, remarks)
    if candidate := next((c for c in candidates if name.casefold() in (c.id, c.name)), None):
        members = _members(desk, reader, candidate.members, "member")
        return fitted([_candidate(reader, candidate, 0), *members], call.budget)
    detail = views.show_schema(shelf.core, name, desk.project)
    if detail.path not in sendable:
        raise CogvecError(f"The schema {detail.name} is withheld from agents.")
    blocks = [
        _schema(desk, shelf, detail, detail.member_schemas + detail.member_paths),
        *_members(desk, reader, detail.members, "member"),
        *_members(desk, reader, detail.suggested, "suggested member"),
    ]
    return fitted(blocks, call.budget)


def schema_write(desk: Desk, call: SchemaWrite) -> str:
    """Says where it wrote, and quotes nothing."""
    _check_needs(call)
    shelf, project = desk.own(), desk.project
    if call.action == "reject":
        return f"Rejected {discovery.reject(shelf.core, call.candidate)}."
    wording = call.trigger or None, call.rule or None, None
    change = lifecycle.Change(*wording, call.members, call.anchors, call.tags)
    if call.action == "retire":
        written = lifecycle.retire(shelf.core, call.name)
    elif call.action == "confirm":
        written = lifecycle.confirm(shelf.core, call.candidate, call.name, change, project)
    else:
        write = lifecycle.create if call.action == "create" else lifecycle.refine
        written = write(shelf.core, call.name, change, project)
    hint = " It fires once `refine` gives it a trigger and a rule." * (written.status == "draft")
    return f"Wrote {desk.cite(shelf, written.path)}, whose status is {written.status}.{hint}"


def _check_needs(call: SchemaWrite) -> None:
    content = {"trigger", "rule", "members", "anchors", "tags"}
    needed, optional = {
        "confirm": ({"candidate", "name"}, content),
        "create": ({"name", "trigger", "rule"}, content),
        "refine": ({"name"}, content),
        "retire": ({"name"}, set()),
        "reject": ({"candidate"}, set()),
    }[call.action]
    given = {name for name, value in call if value} - {"action"}
    if missing := needed - given:
        raise CogvecError(f"`{call.action}` needs: {', '.join(sorted(missing))}.")
    if unused := given - needed - optional:
        raise CogvecError(f"`{call.action}` does not take: {', '.join(sorted(unused))}.")
    if call.action == "refine" and not given & content:
        raise CogvecError(f"Say what to change: {', '.join(sorted(content))}.")


def _open_schemas(shelf: Shelf) -> set[str]:
    with shelf.core.indexer.lock:
        documents = Library(shelf.core).documents.values()
    return {document.path for document in documents if document.is_sendable(shelf.domains)}


def _open_candidates(desk: Desk, shelf: Shelf) -> list[discovery.Candidate]:
    """One with a withheld member is for the user to judge: its rule would speak for that too."""
    core = shelf.core
    desk.notices += core.catch_up()
    with core.indexer.lock:
        if len(core.indexer.catalog.pending()):
            desk.notices.append("Some notes are not embedded yet. Ask again for more candidates.")
    if isinstance(core, KeptCore) and not discovery.is_scanned(core):
        rescan(core, threading.Event())  # a scan in this process would grow the daemon for good
    found, reader = discovery.current_candidates(core), Reader(shelf)
    return [c for c in found if all(_is_open(reader, member) for member in c.members)]


def _is_open(reader: Reader, member: Member) -> bool:
    return reader.is_open(member.path, member.start_line, member.end_line)


def _schema(
    desk: Desk, shelf: Shelf, schema: views.Schema, others: list[str] | None = None
) -> Block:
    facts = f"{schema.status}, {schema.member_count} members, guided {schema.guided}"
    lists = {"anchors": schema.anchors, "tags": schema.tags, "other members": others}
    lines = [f"{label}: {', '.join(values)}" for label, values in lists.items() if values]
    text = "\n".join([schema.summary or "No rule yet.", *lines])
    return Block(schema.path, f"{desk.cite(shelf, schema.path)}: {schema.name} ({facts})", text)


def _candidate(reader: Reader, candidate: discovery.Candidate, typical: int) -> Block:
    gists = [" ".join(_opening(reader, member).split()) for member in candidate.members]
    readable = " ".join(gists).casefold()  # a term may be part of a secret, which it hides no more
    terms = ", ".join(term for term in candidate.terms if term.casefold() in readable)
    lines = [f"terms: {terms}", *(shorten(gist, _GIST_CHARS) for gist in gists[:typical])]
    heading = f"candidate {candidate.id} ({len(candidate.members)} members)"
    return Block(candidate.id, heading, "\n".join(lines))


def _members(desk: Desk, reader: Reader, members: list[Member], role: str) -> list[Block]:
    blocks = []
    for member in (member for member in members if _is_open(reader, member)):
        place, facts = desk.cite(reader.shelf, member.path), f"{role}, ref {member.ref}"
        heading = title_of(place, member.start_line, member.end_line, member.heading, facts)
        blocks.append(Block(member.ref, heading, _opening(reader, member)))
    return blocks


def _opening(reader: Reader, member: Member) -> str:
    rows = reader.passages(member.path, member.start_line, member.end_line)
    text = "\n\n".join(map(reader.text, rows[:_MEMBER_PASSAGES]))
    is_cut = len(text) > _MEMBER_CHARS or len(rows) > _MEMBER_PASSAGES
    return text[:_MEMBER_CHARS] + "…" * is_cut


def _skipped(problems: list[Problem]) -> list[str]:
    return [f"Skipped {problem.path}. {problem.cause}" for problem in problems]
