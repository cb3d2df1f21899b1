"""Turns a folder of Markdown into a searchable index. Internal: programs use `cogvec.Vault`."""
