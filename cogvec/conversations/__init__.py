"""Past conversations with an agent, kept as Markdown outside the vault."""
