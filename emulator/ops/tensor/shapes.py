"""What a tensor carries besides its address: a shape, as words, and for one in GM its size and
whether its copies use the L2.

The built-in headers make the tensors' methods out of these calls.
"""

from typing import Any

from ascend_lang.emulator.machine import AnnotatedBuffer, BufferPointer, Core
from ascend_lang.emulator.ops.overloads import Instruction
from ascend_lang.emulator.ops.tensor.entries import tensor_table
from ascend_lang.emulator.ops.vendor import ENUMS

table = tensor_table()


def _attach_words(core: Core, tensor: BufferPointer, words: Any, count: int) -> BufferPointer:
    buffer = AnnotatedBuffer.of(tensor.buffer)
    buffer.words = tuple(int(words.moved(n).value) for n in range(count))
    return BufferPointer(buffer, tensor.address)


def _word(core: Core, tensor: BufferPointer, position: int) -> int:
    words = AnnotatedBuffer.of(tensor.buffer).words
    return words[position] if position < len(words) else -1


def _attach_size(core: Core, tensor: BufferPointer, size: Any) -> BufferPointer:
    buffer = AnnotatedBuffer.of(tensor.buffer)
    buffer.given_bytes = int(size)
    return BufferPointer(buffer, tensor.address)


def _attach_cache_mode(core: Core, tensor: BufferPointer, mode: Any) -> BufferPointer:
    return tensor.bypassing_l2(int(mode) == ENUMS["CacheMode"].members["CACHE_MODE_DISABLE"])


for _tensor in ("Local<T> tensor", "Global<T> tensor"):
    table.add(
        "__attach_words",
        f"<T>(inout {_tensor}, Array<uint32_t> words, int32_t count)",
        Instruction(_attach_words),
    )
    table.add("__attached_word", f"<T>({_tensor}, int32_t position) -> int64_t", Instruction(_word))
table.add(
    "__attach_cache_mode",
    "<T>(inout Global<T> tensor, CacheMode mode)",
    Instruction(_attach_cache_mode),
)
table.add("__attach_size", "<T>(inout Global<T> tensor, uint64_t bytes)", Instruction(_attach_size))
table.add(
    "__attached_size",
    "<T>(Global<T> tensor) -> uint64_t",
    Instruction(lambda core, tensor: AnnotatedBuffer.of(tensor.buffer).given_bytes),
)
