"""The emulator's own headers, and the names of those that it stands in for."""

import re
from importlib import resources

DECLARATIONS = ("standard.h", "allocators.h", "queues.h")  # read before every source

_EXTERNAL = re.compile(
    r"""(acl|aclnn|adv_api|ascendc|basic_api|c_api|hccl|lib|op_common|platform|register
        |simt_api|sys|tensor_api|tiling|torch|utils|torch_npu|pybind11|graph|exe_graph|ATen|c10)/.*
      | (kernel_(operator|tiling|tensor|tpipe|common|utils|event|macros|reg|vec|basic|struct)
        |aclrtlaunch_|asc_)[\w/]*\.h
      | (acl|cpu_debug_launch|tikicpulib|securec)\.h
      | (assert|float|limits|math|stdbool|stddef|stdint|stdio|stdlib|string|time|unistd)\.h
      | [a-z_]+  # the C++ standard library
    """,
    re.VERBOSE,
)


def is_external(header: str) -> bool:
    """Whether the header comes with the toolkit or the system, so that no file is needed."""
    return _EXTERNAL.fullmatch(header) is not None


def read(name: str) -> str:
    return (resources.files(__package__) / "include" / name).read_text(encoding="utf-8")
