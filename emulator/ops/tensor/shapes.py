"""The shape that a `LocalTensor` can carry. The built-in header turns it into words and back."""

from typing import Any

from ascend_lang.emulator.machine import Buffer, BufferPointer, Core
from ascend_lang.emulator.ops.overloads import Instruction
from ascend_lang.emulator.ops.tensor.entries import tensor_table

table = tensor_table()


class _Annotated(Buffer):
    """Equal to the buffer that it was made from, so that no check can tell them apart."""

    words: tuple[int, ...]


def _attach(core: Core, tensor: BufferPointer, words: Any, count: int) -> BufferPointer:
    buffer = _Annotated(*tensor.buffer)
    buffer.words = tuple(int(words.moved(n).value) for n in range(count))
    return BufferPointer(buffer, tensor.address)


def _word(core: Core, tensor: BufferPointer, position: int) -> int:
    words = tensor.buffer.words if isinstance(tensor.buffer, _Annotated) else ()
    return words[position] if position < len(words) else -1


table.add(
    "__attach_words",
    "<T>(inout Local<T> tensor, Array<uint32_t> words, int32_t count)",
    Instruction(_attach),
)
table.add(
    "__attached_word", "<T>(Local<T> tensor, int32_t position) -> int64_t", Instruction(_word)
)
