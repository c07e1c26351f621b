"""Reads C++'s grammar by recursive descent, and hands what it finds to the type checker.

Most modules import each other, because the grammar is recursive:

    expressions -> typenames -> class_definitions -> outline -> expressions    sizeof(struct {...})
    expressions -> names -> expressions                                        f<N + 1>

`declarations` and `statements` build on those, and `packs` and `parser` are below them.
"""
