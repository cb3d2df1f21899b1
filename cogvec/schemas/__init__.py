"""Schemas: conditional rules that stand for many related notes."""
