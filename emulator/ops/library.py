"""Every family of calls, gathered."""

from ascend_lang.emulator.ops.registry import Table

TABLES: tuple[Table, ...] = ()
