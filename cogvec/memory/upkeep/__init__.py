"""Keeping a vault healthy: archiving, indexes, the audit, threads and the briefing."""
