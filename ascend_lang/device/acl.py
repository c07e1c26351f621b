"""ACL, the vendor's runtime, through ctypes. Names and values are those of `acl/acl_rt.h`."""

import ctypes
import functools
import os
from ctypes import POINTER, c_char_p, c_int, c_int32, c_int64, c_size_t, c_uint32, c_void_p
from typing import Any

from ascend_lang.device.errors import SET_UP_CANN, DeviceError
from ascend_lang.hardware.installation import ACL_LIBRARY, acl_library

ACL_ERROR_REPEAT_INITIALIZE = 100002
ACL_DEV_ATTR_VECTOR_CORE_NUM = 201
ACL_RT_LAUNCH_KERNEL_ATTR_DYN_UBUF_SIZE = 2
ACL_RT_THREAD_LEVEL = 0
ACL_MEM_MALLOC_HUGE_FIRST = 0
ACL_MEMCPY_HOST_TO_DEVICE = 1
ACL_MEMCPY_DEVICE_TO_HOST = 2


class aclrtLaunchKernelAttrValue(ctypes.Union):
    _fields_ = (("dynUBufSize", c_uint32), ("rsv", c_uint32 * 4))


class aclrtLaunchKernelAttr(ctypes.Structure):
    _fields_ = (("id", c_int), ("value", aclrtLaunchKernelAttrValue))


class aclrtLaunchKernelCfg(ctypes.Structure):
    _fields_ = (("attrs", POINTER(aclrtLaunchKernelAttr)), ("numAttrs", c_size_t))


# The result of each function, then its parameters. A result of `c_int` is an error code.
PROTOTYPES: dict[str, tuple[Any, ...]] = {
    "aclInit": (c_int, c_char_p),
    "aclGetRecentErrMsg": (c_char_p,),
    "aclrtGetLastError": (c_int, c_int),
    "aclrtGetSocName": (c_char_p,),
    "aclrtGetDeviceCount": (c_int, POINTER(c_uint32)),
    "aclrtGetDeviceInfo": (c_int, c_uint32, c_int, POINTER(c_int64)),
    "aclrtGetDevice": (c_int, POINTER(c_int32)),
    "aclrtSetDevice": (c_int, c_int32),
    "aclrtCreateStream": (c_int, POINTER(c_void_p)),
    "aclrtDestroyStream": (c_int, c_void_p),
    "aclrtSynchronizeStreamWithTimeout": (c_int, c_void_p, c_int32),
    "aclrtMalloc": (c_int, POINTER(c_void_p), c_size_t, c_int),
    "aclrtFree": (c_int, c_void_p),
    "aclrtMemcpy": (c_int, c_void_p, c_size_t, c_void_p, c_size_t, c_int),
    "aclrtBinaryLoadFromData": (c_int, c_void_p, c_size_t, c_void_p, POINTER(c_void_p)),
    "aclrtBinaryGetFunction": (c_int, c_void_p, c_char_p, POINTER(c_void_p)),
    "aclrtLaunchKernelWithHostArgs": (
        *(c_int, c_void_p, c_uint32, c_void_p),  # the result; function, blocks, stream
        *(c_void_p, c_void_p, c_size_t),  # configuration, arguments and their size
        *(c_void_p, c_size_t),  # placeholders and their number
    ),
}


class Acl:
    """The loaded library."""

    def __init__(self, library: ctypes.CDLL) -> None:
        self.functions: dict[str, Any] = {}
        self._process = os.getpid()
        for name, (result, *parameters) in PROTOTYPES.items():
            if not hasattr(library, name):
                message = f"this CANN is too old: its {ACL_LIBRARY} has no `{name}`"
                raise DeviceError("no-toolkit", message, help="install one for the Ascend 950")
            self.functions[name] = ctypes.CFUNCTYPE(result, *parameters)((name, library))

    def call(self, name: str, *args: Any, allow: int = 0) -> None:
        """Call a function, and raise any error code that it gives but `allow`."""
        if os.getpid() != self._process:
            message = "this process was forked from one that had used an NPU, and cannot use one"
            raise DeviceError("forked", message, help='start workers with the "spawn" method')
        if (code := self.functions[name](*args)) not in (0, allow):
            raise self.error(name, code)

    def output(self, name: str, *args: Any) -> int:
        """What a function writes through its one typed pointer, which `args` leaves out."""
        _, *parameters = PROTOTYPES[name]
        at = next(at for at, kind in enumerate(parameters) if hasattr(kind, "contents"))
        value = parameters[at]._type_()
        self.call(name, *args[:at], ctypes.byref(value), *args[at:])
        return value.value or 0

    def error(self, name: str, code: int, context: str = "") -> DeviceError:
        reason = (self.functions["aclGetRecentErrMsg"]() or b"").decode(errors="replace")
        message = f"{name} failed with ACL error {code}{context}"
        return DeviceError("acl-error", message, details=reason.strip().splitlines())


@functools.cache
def load() -> Acl:
    """The copy of ACL that torch_npu has loaded, if it has, since only that knows its streams."""
    try:
        return Acl(ctypes.CDLL(ACL_LIBRARY, os.RTLD_NOLOAD))
    except OSError:
        path = acl_library() or ACL_LIBRARY
    try:
        return Acl(ctypes.CDLL(str(path)))
    except OSError as error:
        message = f"a launch on an NPU needs CANN's {ACL_LIBRARY}"
        raise DeviceError("no-toolkit", message, details=[str(error)], help=SET_UP_CANN) from None
