"""The order between the pipes of one core: flags, pipe barriers and the scalar cache."""
