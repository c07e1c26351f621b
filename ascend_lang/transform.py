"""What kernels import from `tilelang.transform`."""

__all__ = ["PassConfigKey"]


class _Key(str):
    @property
    def value(self) -> str:
        return str(self)


class _AnyKey(type):
    def __getattr__(cls, name: str) -> _Key:
        if not name.isupper():
            raise AttributeError(name)
        return _Key(name.lower().replace("_", ".", 1))


class PassConfigKey(metaclass=_AnyKey):
    """The keys of tilelang's `pass_configs`. Only `TL_ENABLE_FAST_MATH` has an effect."""
