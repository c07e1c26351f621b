"""Turns Ascend C text into the typed tree. `unit.TranslationUnit` is the way in.

Each folder imports only those before it:

- `preprocess/` makes tokens;
- `types/` records what names stand for, and looks them up;
- `typecheck/` applies C++'s rules to checked values, and builds the tree;
- `vendor/` has what the toolkit's headers would declare;
- `parse/` reads the grammar;
- `functions/` makes calls, and the instances of functions that they need.

Parsing and checking are one pass, since C++ cannot be parsed without knowing what its names mean.
The text is first outlined: sorted into declarations whose types, values and bodies stay as tokens.
Those are parsed when device code needs them, once for each set of template arguments. So host code
is never looked into. The type checker asks for such a parse through `deferred.py`.
"""
