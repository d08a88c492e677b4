"""The one reader of datasets.

`listing` finds the files, and `plan` divides them into units of work. `blocks` reads a unit as blocks of whole records,
and `records` parses a block, on any thread. `dataset` joins them for whoever only wants the documents.
"""
