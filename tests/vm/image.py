"""Builds emberline and its tests for an architecture, and packs them into a root file system."""

import platform
import re
import shutil
import subprocess
from pathlib import Path

from packages import fetch_system, output

ROOT = Path(__file__).resolve().parents[2]
CACHE = ROOT / "build/vm"
DEBIAN_NAMES = {"x86_64": "amd64", "aarch64": "arm64"}
TOOLS = (
    "bash btrfs-progs busybox-static coreutils dash grep libc6-dbg make mount python3-pytest sed"
    " systemd util-linux"
)
MODULES = ["brd", "btrfs", "overlay"]
LIBRARIES = (
    "libbpf-dev libc6-dev libcapstone-dev libdebuginfod-dev libdw-dev libelf-dev libiberty-dev"
    " libjansson-dev liblzma-dev libncurses-dev libprotobuf-c-dev libsqlite3-dev libxxhash-dev"
    " libcurl4-gnutls-dev libdeflate-dev libmicrohttpd-dev zlib1g-dev"
)
UNUSED = re.compile(
    r"^usr/(include|share)/|\.a$|/gconv/|/perl|/libpython|/config-3|/lib(a|t|l|hwa|ub)san"
)


def cross_file(architecture, system):
    triplet = f"{architecture}-linux-gnu"
    libraries = f"{system}/usr/lib/{triplet}"
    flags = [f"--sysroot={system}", f"-L{libraries}", f"-Wl,-rpath-link={libraries}"]
    path = CACHE / f"{architecture}.ini"
    path.write_text(
        f"[binaries]\nc = '{triplet}-gcc'\nar = '{triplet}-ar'\nstrip = '{triplet}-strip'\n"
        "pkgconfig = 'pkg-config'\n"
        f"[properties]\nsys_root = '{system}'\npkg_config_libdir = '{libraries}/pkgconfig'\n"
        f"[built-in options]\nc_args = {flags[:1]}\nc_link_args = {flags}\n"
        f"[host_machine]\nsystem = 'linux'\ncpu_family = '{architecture}'\ncpu = '{architecture}'\n"
        "endian = 'little'\n"
    )
    return path, " ".join(flags)


def build(architecture, system):
    """Returns the folder that has emberline and its test programs."""
    folder, flags = ROOT / "build", ""
    if architecture != platform.machine():
        folder = CACHE / f"build-{architecture}"
        path, flags = cross_file(architecture, system)
        if not (folder / "build.ninja").exists():
            output("meson", "setup", "--cross-file", path, folder, ROOT)
    output("ninja", "-C", folder)
    output(
        "make",
        "-j2",
        "-C",
        ROOT / "tests/programs",
        f"ARCH={architecture}",
        f"OUT={folder}/programs",
        f"SYSROOT={flags}",
        "portable",
    )
    return folder


def archive(tree, out, unused=UNUSED):
    """Appends a tree to an initramfs. The kernel unpacks one archive after another."""
    names = [str(path.relative_to(tree)) for path in sorted(tree.rglob("*"))]
    listing = "\0".join(name for name in names if not unused.search(name))
    command = ["cpio", "--quiet", "-0o", "-H", "newc", "-R", "0:0"]
    subprocess.run(command, input=listing.encode(), stdout=out, cwd=tree, check=True)


def pack(architecture):
    """Returns an initramfs, in which the checkout is /emberline."""
    system = fetch_system(CACHE, DEBIAN_NAMES[architecture], f"{TOOLS} {LIBRARIES}".split())
    built = build(architecture, system)

    overlay = CACHE / f"overlay-{architecture}"
    shutil.rmtree(overlay, ignore_errors=True)
    for name in ["tests/e2e", "tests/workloads", "tests/programs/runtimes"]:
        shutil.copytree(ROOT / name, overlay / "emberline" / name)
    shutil.copytree(built / "programs", overlay / "emberline/build/programs")
    for name in ["emberline", "emberline-agent", "packaging/emberline-agent.service"]:
        shutil.copy(built / name, overlay / "emberline/build")
    shutil.copy(ROOT / "pyproject.toml", overlay / "emberline")
    for name in ["init", "run-tests"]:
        shutil.copy(ROOT / "tests/vm" / name, overlay)
    (units := overlay / "etc/systemd/system").mkdir(parents=True)
    shutil.copy(ROOT / "tests/vm/tests.service", units)

    image = CACHE / f"{architecture}.cpio"
    with image.open("wb") as out:
        archive(system, out)
        archive(overlay, out)
    return image


def fetch_languages(architecture):
    """Returns a tree with Debian 13's Java and Node, and the classes of the Java tests."""
    packages = ["nodejs", "openjdk-21-jre-headless"]
    tree = fetch_system(CACHE, DEBIAN_NAMES[architecture], packages, "languages", "trixie")
    output("javac", "--release", "11", "-d", tree, ROOT / "tests/programs/runtimes/Shapes.java")
    return tree


def gather_modules(kernel, name):
    """The contents of a module by its name, after those of the modules that it needs."""
    path = next(kernel.glob(f"**/kernel/**/{re.sub('[-_]', '[-_]', name)}.ko*"))
    contents = subprocess.run(["xz", "-dcf", path], capture_output=True, check=True).stdout
    modules = {}
    for needed in re.search(rb"\0depends=([^\0]*)", contents)[1].decode().split(","):
        modules |= gather_modules(kernel, needed) if needed else {}
    return modules | {name: contents}


def with_extras(image, kernel, arguments, files, path):
    """Adds the arguments for Python, files for /, and the kernel's configuration and modules."""
    extras = path.with_suffix(".extras")
    shutil.rmtree(extras, ignore_errors=True)
    extras.mkdir()
    (extras / "arguments").write_text("".join(f"{argument}\n" for argument in arguments))
    for file in files:
        subprocess.run(["cp", "-r", file, extras], check=True)
    configurations = [*kernel.glob("boot/config-*"), *kernel.glob("usr/lib/modules/*/config")]
    shutil.copy(configurations[0], extras / "kernel-config")
    for wanted in MODULES:
        (folder := extras / "modules" / wanted).mkdir(parents=True)
        for number, (name, contents) in enumerate(gather_modules(kernel, wanted).items()):
            (folder / f"{number}.{name}.ko").write_bytes(contents)

    shutil.copy(image, path)
    with path.open("ab") as out:
        archive(extras, out)
    shutil.rmtree(extras)
