"""Tell that a local file was written again, even if it kept its size and its time of modification."""

import sys
from pathlib import Path

_COARSE_NS = 10**7
"""FAT and exFAT keep no change time. What stands in for it is a whole number of these, as is a coarse one."""


def change_mark(path: str, ctime_ns: int) -> str:
    """Its change time, which no ordinary program sets back, or a checksum where the disk keeps no exact one."""
    if (changed := _change_time(path, ctime_ns)) % _COARSE_NS:
        return str(changed)
    import hashlib

    with Path(path).open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()[:32]


def _change_time(path: str, ctime_ns: int) -> int:
    """On Windows, `st_ctime` is the time of creation. The system is asked, and gives 0 if it cannot tell."""
    if sys.platform == "win32":
        import ctypes
        import msvcrt

        # FILE_BASIC_INFO has the times of creation, access, writing and change, in units of 100 ns, and then flags.
        basic_info, times = 0, (ctypes.c_int64 * 5)()
        with Path(path).open("rb") as stream:
            handle = ctypes.c_void_p(msvcrt.get_osfhandle(stream.fileno()))
            ctypes.windll.kernel32.GetFileInformationByHandleEx(handle, basic_info, times, ctypes.sizeof(times))
        ctime_ns = times[3] * 100
    return ctime_ns
