"""Our TIR: its operators (`ops/`), what each stage may hold, and ways to read and rebuild it."""
