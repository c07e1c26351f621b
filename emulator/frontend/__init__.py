"""Turns Ascend C text into the typed tree. `unit.TranslationUnit` is the way in.

Types, values and bodies are first *outlined*: kept as tokens until device code needs them. The type
checker then asks for a parse through `deferred.py`. docs/architecture.md lists the folders.
"""
