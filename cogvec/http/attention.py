"""The routes behind the page's Attention view."""

from dataclasses import dataclass
from typing import Annotated

from fastapi import APIRouter
from pydantic import Field

from cogvec.api.attention import Explanation, explain
from cogvec.api.history import history_revision, label_note
from cogvec.api.reports import (
    ConversationDetail,
    ConversationList,
    list_conversations,
    read_conversation,
)
from cogvec.attention.labels import Verdict
from cogvec.http.bodies import Place, VaultRequest
from cogvec.http.scope import AccessScope
from cogvec.recall.hits import MAX_QUERY_CHARS


class WhyRequest(VaultRequest):
    """A prompt to a new session, and the path or name of any note."""

    prompt: Annotated[str, Field(max_length=MAX_QUERY_CHARS)]
    note: Place


class LabelRequest(VaultRequest):
    """A note, and the turn that has this `time`. No verdict takes a label back."""

    time: float
    note: Place
    verdict: Verdict | None


@dataclass(frozen=True)
class HistoryRevision:
    """Changes whenever a turn or a label does."""

    revision: str


def attention_router(scope: AccessScope) -> APIRouter:
    """The history, questions about it, and labels on it."""
    router = APIRouter(prefix="/attention")

    @router.get("")
    def conversations(vault: str = "") -> ConversationList:
        """The conversations in the history."""
        return list_conversations(scope.vault(vault).opened)

    @router.get("/turns")
    def conversation(
        vault: str = "", session_id: str = "", agent_id: str = "", instance: str = ""
    ) -> ConversationDetail:
        """One conversation: each turn's scores and outcomes, and what rose together."""
        return read_conversation(scope.vault(vault).opened, session_id, agent_id, instance)

    @router.get("/revision")
    def attention_revision() -> HistoryRevision:
        """Tells a page when to read the history again."""
        return HistoryRevision(history_revision(scope.home))

    @router.post("/why")
    def why(body: WhyRequest) -> Explanation:
        """Why a prompt would or would not be sent a note. Changes nothing."""
        vault = scope.vault(body.vault).opened
        return explain(vault, body.prompt, body.note, str(vault.root), for_agent=False)

    @router.post("/labels")
    def label(body: LabelRequest) -> HistoryRevision:
        """Label a note as helpful or as noise for a turn's prompt."""
        label_note(scope.vault(body.vault).opened, body.time, body.note, body.verdict)
        return HistoryRevision(history_revision(scope.home))

    return router
