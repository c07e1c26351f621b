"""What a tensor carries besides its address: a shape, as words, and for one in GM a size.

The built-in headers make the tensors' methods out of these calls.
"""

from typing import Any

from ascend_lang.emulator.machine import Buffer, BufferPointer, Core
from ascend_lang.emulator.ops.overloads import Instruction
from ascend_lang.emulator.ops.tensor.entries import tensor_table

table = tensor_table()


class _Annotated(Buffer):
    """Equal to the buffer that it was made from, so that no check can tell them apart."""

    words: tuple[int, ...] = ()
    given_bytes = 0


def _annotations(tensor: BufferPointer) -> _Annotated:
    """A copy of the tensor's buffer, with whatever is attached to it."""
    buffer = _Annotated(*tensor.buffer)
    if isinstance(tensor.buffer, _Annotated):
        buffer.words, buffer.given_bytes = tensor.buffer.words, tensor.buffer.given_bytes
    return buffer


def _attach_words(core: Core, tensor: BufferPointer, words: Any, count: int) -> BufferPointer:
    buffer = _annotations(tensor)
    buffer.words = tuple(int(words.moved(n).value) for n in range(count))
    return BufferPointer(buffer, tensor.address)


def _word(core: Core, tensor: BufferPointer, position: int) -> int:
    words = _annotations(tensor).words
    return words[position] if position < len(words) else -1


def _attach_size(core: Core, tensor: BufferPointer, size: Any) -> BufferPointer:
    buffer = _annotations(tensor)
    buffer.given_bytes = int(size)
    return BufferPointer(buffer, tensor.address)


for _tensor in ("Local<T> tensor", "Global<T> tensor"):
    table.add(
        "__attach_words",
        f"<T>(inout {_tensor}, Array<uint32_t> words, int32_t count)",
        Instruction(_attach_words),
    )
    table.add("__attached_word", f"<T>({_tensor}, int32_t position) -> int64_t", Instruction(_word))
table.add("__attach_size", "<T>(inout Global<T> tensor, uint64_t bytes)", Instruction(_attach_size))
table.add(
    "__attached_size",
    "<T>(Global<T> tensor) -> uint64_t",
    Instruction(lambda core, tensor: _annotations(tensor).given_bytes),
)
