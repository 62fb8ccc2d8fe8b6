"""Machines that share a folder as NFS clients do, each keeping some locks to itself.

A node is a process with a host name and a boot id of its own, in namespaces of its own. A preloaded library gives its
`flock` what Linux gives an NFS client: a lock on a directory stays on the client, since `nfs_dir_operations` has no
`flock`, and so does a lock on a file under `nolock` or `local_lock` (nfs(5)). Lustre's `noflock` refuses them all.
"""

import subprocess
import uuid

_LIBRARY = r"""
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

static int twins[65536];  /* by descriptor: the node's own file that carries its lock */

int close(int fd) {
    int (*real)(int) = dlsym(RTLD_NEXT, "close");
    if (fd >= 0 && fd < 65536 && twins[fd]) { real(twins[fd]); twins[fd] = 0; }
    return real(fd);
}

int flock(int fd, int operation) {
    int (*real)(int, int) = dlsym(RTLD_NEXT, "flock");
    const char *mount = getenv("NFS_MOUNT");
    struct stat info;
    char path[4096];
    if (!mount || fstat(fd, &info)) return real(fd, operation);
    if (!strcmp(mount, "noflock")) { errno = ENOSYS; return -1; }
    if (!S_ISDIR(info.st_mode) && strcmp(mount, "nolock")) return real(fd, operation);
    snprintf(path, sizeof path, "%s/%lu", getenv("NFS_LOCKS"), (unsigned long) info.st_ino);
    if (!twins[fd]) twins[fd] = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0666);
    return real(twins[fd], operation);
}
"""


def build_library(folder):
    library = folder / "nfs.so"
    subprocess.run(["cc", "-shared", "-fPIC", "-xc", "-", "-o", library, "-ldl"], input=_LIBRARY, text=True, check=True)
    return library


def node(folder, library, mount, hostname=None):
    """The words that run a command on the node whose own files are in `folder`."""
    (folder / "locks").mkdir(parents=True, exist_ok=True)
    if not (boot_id := folder / "boot_id").exists():
        boot_id.write_text(f"{uuid.uuid4()}\n")
    machine = ["bwrap", "--dev-bind", "/", "/", "--die-with-parent", "--cap-add", "ALL"]
    machine += ["--unshare-uts", "--hostname", hostname or folder.name]
    machine += ["--ro-bind", str(boot_id), "/proc/sys/kernel/random/boot_id"]
    return [*machine, "env", f"LD_PRELOAD={library}", f"NFS_MOUNT={mount}", f"NFS_LOCKS={folder / 'locks'}"]
