"""Lays out lowered TIR as Ascend C. The passes have made every decision."""
