"""Windows Job Objects: they hold a child and all that it starts, and end them when we die."""

import ctypes
import sys

assert sys.platform == "win32"

from ctypes import wintypes  # noqa: E402

CREATE_SUSPENDED = 0x4

_BASIC_ACCOUNTING, _EXTENDED_LIMITS = 1, 9
_KILL_ON_JOB_CLOSE = 0x2000
_BREAKAWAY_OK = 0x800  # A lead starts workers through `forkyard mcp`, and they must outlive it.
_SET_QUOTA_AND_TERMINATE = 0x101

_kernel = ctypes.WinDLL("kernel32", use_last_error=True)
_kernel.CreateJobObjectW.restype = _kernel.OpenProcess.restype = wintypes.HANDLE


class _ExtendedLimits(ctypes.Structure):
    _fields_ = (
        ("time_limits", ctypes.c_int64 * 2),
        ("flags", wintypes.DWORD),
        ("working_set", ctypes.c_size_t * 2),
        ("active_process_limit", wintypes.DWORD),
        ("affinity", ctypes.c_size_t),
        ("classes", wintypes.DWORD * 2),
        ("io_counters", ctypes.c_uint64 * 6),
        ("memory", ctypes.c_size_t * 4),
    )


class _Accounting(ctypes.Structure):
    _fields_ = (
        ("times", ctypes.c_int64 * 4),
        ("page_faults", wintypes.DWORD),
        ("total_processes", wintypes.DWORD),
        ("active_processes", wintypes.DWORD),
        ("terminated_processes", wintypes.DWORD),
    )


class JobObject:
    """Make it for a suspended process, which cannot yet have started another."""

    def __init__(self, pid: int) -> None:
        self._handle = wintypes.HANDLE(_kernel.CreateJobObjectW(None, None))
        limits = _ExtendedLimits(flags=_KILL_ON_JOB_CLOSE | _BREAKAWAY_OK)
        _kernel.SetInformationJobObject(
            self._handle, _EXTENDED_LIMITS, ctypes.byref(limits), ctypes.sizeof(limits)
        )
        process = wintypes.HANDLE(_kernel.OpenProcess(_SET_QUOTA_AND_TERMINATE, False, pid))
        # If Windows refuses, the job stays empty, and the child is still ended by its pid.
        _kernel.AssignProcessToJobObject(self._handle, process)
        _kernel.CloseHandle(process)

    def end(self) -> None:
        if self._handle:
            _kernel.TerminateJobObject(self._handle, 1)
            self._close()

    def release(self) -> None:
        """Close an empty job. Closing any other would end it, so that stays until we exit."""
        counts = _Accounting()
        known = self._handle and _kernel.QueryInformationJobObject(
            self._handle, _BASIC_ACCOUNTING, ctypes.byref(counts), ctypes.sizeof(counts), None
        )
        if known and not counts.active_processes:
            self._close()

    def _close(self) -> None:
        _kernel.CloseHandle(self._handle)
        self._handle = wintypes.HANDLE()
