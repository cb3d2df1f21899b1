"""What an agent's host tells cogvec, in one form for all hosts, and what cogvec answers."""

import hashlib
import math
from dataclasses import dataclass
from typing import Literal

Name = Literal["start", "prompt", "tool", "stop", "subagent", "compacted", "end"]


@dataclass(frozen=True)
class Event:
    """One call of the hook."""

    name: Name
    session_id: str
    cwd: str
    agent_id: str = ""  # empty on the main thread
    project_dir: str = ""  # where the session began, if the host says
    vault: str = ""  # named by --vault or COGVEC_VAULT; absolute
    instance: str = ""  # CLAUDE_INSTANCE
    host: str = "claude"
    forgetful: bool = False  # the host drops injected text after one turn
    deadline: float = math.inf  # by `time.time()`; a later reply is never read
    source: str = ""  # of a start: startup, resume, clear, compact or fork
    prompt: str = ""
    tool_name: str = ""
    file_path: str = ""
    last_message: str = ""
    transcript_path: str = ""

    @property
    def who(self) -> str:
        """The name by which people and other agents know this conversation."""
        return instance_name(self.instance, self.session_id)


@dataclass(frozen=True)
class Reply:
    """Text for the agent, and a line for the person. Either may be empty."""

    context: str = ""
    message: str = ""


def instance_name(chosen: str, session_id: str) -> str:
    """The name in CLAUDE_INSTANCE, else a short one that follows from the conversation."""
    digest = hashlib.blake2b(session_id.encode(errors="replace"), digest_size=3).hexdigest()
    return " ".join(chosen.split())[:60] or f"agent-{digest}"
