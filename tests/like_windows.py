"""Importing this makes a Linux process refuse what Windows would on a FAT disk. It cannot be undone.

Paths stay Linux's, and compiled libraries see no difference. To run other tests so: `pytest -p like_windows`.
"""

import builtins
import ctypes
import errno
import fcntl
import os
import sys
import tempfile
from contextlib import suppress
from pathlib import Path
from types import SimpleNamespace

ABSENT = {"fork", "chown", "fchown", "fchmod", "getuid", "uname", "sched_getaffinity", "sysconf", "pread", "statvfs"}
real = SimpleNamespace(**vars(os), import_=builtins.__import__)


def refuse(code, path=None):
    raise OSError(code, os.strerror(code), path and str(path))


def refuse_if_open(path, dir_fd=None):
    """A file that this process has open or mapped, or a folder that holds one."""
    path = Path("." if dir_fd is None else f"/proc/self/fd/{dir_fd}", os.fsdecode(path))
    held = Path("/proc/self/maps").read_bytes()
    for descriptor in Path("/proc/self/fd").iterdir():
        with suppress(OSError):
            held += b" %s\n" % bytes(descriptor.readlink()) * descriptor.is_file()
    name = bytes(path.parent.resolve() / path.name)
    if b" %s\n" % name in held or b" %s/" % name in held:
        refuse(errno.EACCES, path)


def unlink(path, *, dir_fd=None):
    refuse_if_open(path, dir_fd)
    if not os.lstat(path, dir_fd=dir_fd).st_mode & 0o200:
        refuse(errno.EACCES, path)
    real.unlink(path, dir_fd=dir_fd)


def replace(source, target):
    refuse_if_open(source), refuse_if_open(target)
    if Path(os.fsdecode(target)).is_dir():
        refuse(errno.EACCES, target)
    real.replace(source, target)


def rename(source, target):
    refuse(errno.EEXIST, target) if os.path.lexists(target) else replace(source, target)


def mkdir(path, mode=0o777):
    path = Path(os.fsdecode(path).rstrip(". ") or path)
    if any(each.name.lower() == path.name.lower() for each in path.parent.iterdir()):
        refuse(errno.EEXIST, path)
    real.mkdir(path, mode)


def fsync(descriptor):
    if not fcntl.fcntl(descriptor, fcntl.F_GETFL) & (os.O_WRONLY | os.O_RDWR):
        refuse(errno.EBADF)


def is_ours():
    """Whether rowmill made the call. A compiled library's thread has no frame at all."""
    caller = sys._getframe(1).f_back
    return caller and caller.f_globals.get("__name__", "").startswith("rowmill.")


def open_(path, *arguments, **keywords):
    if is_ours() and Path(path).is_dir():
        refuse(errno.EACCES, path)
    return real.open(path, *arguments, **keywords)


def basic_info(handle, kind, times, size):
    assert (kind, size) == (0, 40)
    times[3] = os.fstat(handle.value).st_ctime_ns // 100


class Seen:
    """A module as rowmill sees it. Other libraries see the real one, since they would go on to call Windows."""

    def __init__(self, module, **changed):
        vars(self).update(changed, module=module)

    def __getattr__(self, name):
        if name in ABSENT:
            raise AttributeError(name)
        return getattr(self.module, name)

    def __setattr__(self, name, value):
        setattr(self.module, name, value)


SEEN = {
    "sys": Seen(sys, platform="win32"),
    "os": Seen(os),
    "msvcrt": Seen(None, get_osfhandle=int),
    "ctypes": Seen(ctypes, CDLL=None, windll=Seen(None, kernel32=Seen(None, GetFileInformationByHandleEx=basic_info))),
}


def import_(name, *arguments, **keywords):
    if name in SEEN and is_ours():
        return SEEN[name]
    if name in ("fcntl", "resource", "pwd", "grp", "termios") and is_ours():
        raise ModuleNotFoundError(name)
    return real.import_(name, *arguments, **keywords)


builtins.__import__ = import_
tempfile.TemporaryFile = tempfile.NamedTemporaryFile
os.unlink = os.remove = unlink
os.rename, os.replace, os.mkdir, os.fsync, os.open = rename, replace, mkdir, fsync, open_
os.link = os.symlink = lambda *_, **__: refuse(errno.EINVAL)
