"""Makes an ordinary Clang toolchain from Zig's wheel, in the folder that it is given.

`zig cc` builds the C and C++ libraries on first use, into a cache that no sandbox keeps, and has unusual defaults. So
it builds them once, here, and the environment's `cc` is the plain Clang inside Zig, set up to use them and nothing
of the host.
"""

import os
import platform
import re
import shlex
import shutil
import struct
import subprocess
import sys
import tempfile
from itertools import pairwise
from pathlib import Path

MACHINE = platform.machine()
GLIBC = "2.28"  # the oldest that the environment's wheels run on
ZIG = next(Path(sys.prefix).glob("lib/python3*/site-packages/ziglang/zig"))

# What Clang asks the linker for, as linker scripts that name Zig's files.
EMPTY = ("crti.o", "crtn.o", "crtbegin.o", "crtbeginS.o", "crtend.o", "crtendS.o", "libgcc.a", "libgcc_s.so")
GLIBC_PARTS = ("m", "pthread", "dl", "rt", "util")


def zig(work: Path, *arguments: str | Path) -> str:
    """Runs Zig, and returns what it said."""
    caches = {"ZIG_GLOBAL_CACHE_DIR": str(work / "cache"), "ZIG_LOCAL_CACHE_DIR": str(work / "cache")}
    done = subprocess.run([ZIG, *arguments], cwd=work, env=os.environ | caches, capture_output=True, text=True)
    if done.returncode:
        sys.exit(done.stderr)
    return done.stderr


def command_with(word: str, said: str) -> list[str]:
    return next(shlex.split(line) for line in said.splitlines() if word in line.split() and "probe" in line)


def leave_to_glibc(file: Path) -> None:
    """Undefines memcpy, exp and so on in Zig's helper library, where they would replace glibc's faster ones.

    It does the same to the helpers of __builtin_cpu_supports, which find no feature on any processor.
    """
    elf = bytearray(file.read_bytes())
    (start,), (count,) = struct.unpack_from("<Q", elf, 0x28), struct.unpack_from("<H", elf, 0x3C)
    sections = [struct.unpack_from("<IIQQQQII", elf, start + 64 * number) for number in range(count)]
    *_, symbols, size, link, first_global = next(section for section in sections if section[1] == 2)  # SHT_SYMTAB
    names = sections[link][4]
    for place in range(symbols + 24 * first_global, symbols + size, 24):
        (name,) = struct.unpack_from("<I", elf, place)
        if not elf.startswith(b"_", names + name) or elf.startswith(b"__cpu_", names + name):
            struct.pack_into("<BBHQQ", elf, place + 4, 0x10, 0, 0, 0, 0)  # global, in no section
    file.write_bytes(elf)


def write_libraries(work: Path, link: list[str], folder: Path) -> None:
    folder.mkdir()
    for file in [work / word for word in link if re.search(r"/(lib[^/]+|S?crt1\.o)$", word) and "cache" in word]:
        shutil.copyfile(file, folder / file.name)
    zig(work, "ar", "x", folder / "libcompiler_rt.a")
    (helpers,) = work.glob("compiler_rt*.o")
    leave_to_glibc(helpers)
    (folder / "libcompiler_rt.a").unlink()
    zig(work, "ar", "rcs", folder / "libcompiler_rt.a", helpers)
    shared = " ".join(sorted(file.name for file in folder.glob("*.so.*")))
    scripts = dict.fromkeys([*EMPTY, *(f"lib{part}.so" for part in GLIBC_PARTS)], "/* libc.so has it */")
    scripts["libc.so"] = f"GROUP(libc.so.6 AS_NEEDED({shared}) libc_nonshared.a libunwind.a libcompiler_rt.a)"
    scripts["libc++.so"] = scripts["libstdc++.so"] = "GROUP(libc++.a libc++abi.a)"
    scripts["crt1.o"] = "INPUT(Scrt1.o)"
    for name, text in scripts.items():
        (folder / name).write_text(text + "\n")


def write_settings(compile_cxx: list[str], built: Path) -> None:
    """Writes Clang's settings files. Their paths are relative, since the environment has no fixed place."""
    pairs = list(pairwise(compile_cxx))
    lib = f"<CFGDIR>/../{ZIG.parent.relative_to(sys.prefix)}/lib"
    headers = [f"-isystem {lib}{path.rpartition('ziglang/lib')[2]}" for flag, path in pairs if flag == "-isystem"]
    macros = [f"-D{macro}" for flag, macro in pairs if flag == "-D" and macro.startswith(("_LIB", "__GLIBC"))]
    common = [f"--target={MACHINE}-unknown-linux-gnu", "--sysroot=<CFGDIR>", "-nostdinc", "-fPIC", "-stdlib=libc++"]
    common += ["--ld-path=<CFGDIR>/../bin/ld.lld", "$-Wl,--gc-sections", *macros]  # $: only when it links
    (built / "c++.cfg").write_text("\n".join([*common, *headers, ""]))
    (built / "c.cfg").write_text("\n".join([*common, *(line for line in headers if "libcxx" not in line), ""]))


def main(built: Path) -> None:
    with tempfile.TemporaryDirectory() as folder:
        work = Path(folder)
        (work / "probe.cpp").write_text("int main() {}\n")
        options = ("-target", f"{MACHINE}-linux-gnu.{GLIBC}", "-O2", "-s", "-fPIC", "-pie", "-v")
        said = zig(work, "c++", *options, "probe.cpp", "-o", "probe")
        write_libraries(work, command_with("ld.lld", said), built / "lib")
        write_settings(command_with("-cc1", said), built)


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve())
