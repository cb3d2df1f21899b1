"""Measure how well cogvec recalls. The public interface is the `cogvec eval` command."""
