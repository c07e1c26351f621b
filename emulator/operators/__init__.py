"""Operator folders in the vendor's layout, as their build sees them. No host code is run."""
