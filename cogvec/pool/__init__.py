"""What the agents on one project tell each other: finished, claimed or blocked."""
