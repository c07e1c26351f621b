"""The operators that we add to TIR, a family to a module.

| Module | Operators | Made by | Lowered by |
|---|---|---|---|
| `tile` | Copies, fills, reductions and scans of whole tiles | The language | `loops/`, `memory/` |
| `cube` | Products, and copies in the cube core's memories | The language | `cube/` |
| `maths` | Functions on numbers | The language | `numerics/` |
| `simt` | The thread's index, barriers, atomics and reductions | The language | `simt/` |
| `intrinsics` | `T.simd`: one instruction each | The language | `simd/select/` |
| `vector` | Loads, stores and shuffles of any type and width | `simd/vectorise/` | `simd/select/` |
| `checks` | Checks of indices, for the emulator | `checks/` | The templates |
| `notes` | Information for later passes | The language, `memory/` | `memory/`, `sync/` |
| `lowered` | The vendor's calls, and pieces of C++ | Every back end | The templates |
"""
