"""Buffers and the copies between them: row pitch, lifetimes, staging and addresses."""
