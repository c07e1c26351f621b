"""How fast mode gives up."""


class BailOut(Exception):
    """A batched run cannot promise the plain executor's result. The message says why.

    What was being batched is dropped, and is run again with less batching.
    """
