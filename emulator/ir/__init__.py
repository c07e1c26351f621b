"""What the front end hands to the rest of the emulator: C types, the typed tree, vendor calls."""
