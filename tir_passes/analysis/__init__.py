"""Questions that passes ask about a kernel, each answered in one place. No back end is imported.

| Question | Module |
|---|---|
| What is known of this integer here? | `integers/`, carried through a kernel by `walk` |
| What does this statement read and write? | `accesses`, with the shapes in `footprints` |
| Can two accesses touch the same memory? | `overlap` |
| Are a loop's iterations independent? | `dependence`, and `updates` for reductions |
| Can a read see an earlier value? | `effects` |
| Where must barriers go? | `barriers` |
| Which values differ between lanes, threads or iterations? | `varying` |
| What of a copy lies inside its tensors? | `clipping` |
"""
