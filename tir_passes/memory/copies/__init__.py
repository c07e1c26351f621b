"""Copies between GM and the UB: clipping, what DMA can do alone, and staging the rest."""
