"""The former name of `Notes`, which the page still imports."""

from cogvec.memory.upkeep.notes import Notes

Shelf = Notes
