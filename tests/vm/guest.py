"""Boots one of Debian's kernels under QEMU, with no network and no KVM."""

import subprocess

from image import CACHE, DEBIAN_NAMES, with_extras
from packages import fetch_kernel

# Its architecture, the release that has it, and the meta package that follows its updates.
KERNELS = {
    "arm64-6.1": ("aarch64", "bookworm", "linux-image-cloud-arm64"),
    "arm64-6.12": ("aarch64", "bookworm", "linux-image-6.12-cloud-arm64"),
    "x86-5.10": ("x86_64", "bullseye", "linux-image-cloud-amd64"),
    "x86-6.1": ("x86_64", "bookworm", "linux-image-cloud-amd64"),
    "x86-6.12": ("x86_64", "bookworm", "linux-image-6.12-cloud-amd64"),
    "x86-newest": ("x86_64", "trixie-backports", "linux-image-cloud-amd64"),
}
# QEMU 7.2 crashes x86 guests that patch their own code while it runs them on several threads.
MACHINES = {
    "x86_64": ("ttyS0", "-accel tcg,thread=single -cpu max"),
    "aarch64": ("ttyAMA0", "-accel tcg -M virt -cpu max,pauth-impdef=on"),
}


def kernel_of(name):
    architecture, release, package = KERNELS[name]
    return fetch_kernel(CACHE, release, DEBIAN_NAMES[architecture], package)


def boot(name, kernel, image, arguments, seconds, files=(), options="", label=None, memory="2G"):
    """Runs Python with the arguments. Returns what was printed, and whether it ended in time.

    The files appear in /, the options go to the kernel, and the label names the console's log.
    """
    label = label or name
    architecture = KERNELS[name][0]
    console, machine = MACHINES[architecture]
    initramfs, log = CACHE / f"{label}.initramfs", CACHE / f"{label}.log"
    with_extras(image, kernel, arguments, files, initramfs)
    # On a busy host, the check of the timer fails a guest that is merely slow. An oops ends the
    # guest at once, since it would otherwise hang until its time is up.
    command = [
        f"qemu-system-{architecture}",
        *f"{machine} -smp 2 -m {memory} -nic none -display none -monitor none -no-reboot".split(),
        *[
            "-serial",
            f"file:{log}",
            "-kernel",
            next(kernel.glob("**/vmlinuz*")),
            "-initrd",
            initramfs,
        ],
        *["-append", f"console={console} loglevel=5 panic=-1 oops=panic no_timer_check {options}"],
    ]
    try:
        subprocess.run(command, stdin=subprocess.DEVNULL, check=True, timeout=seconds)
        in_time = True
    except subprocess.TimeoutExpired:
        in_time = False
    initramfs.unlink()
    return log.read_text(errors="replace"), in_time
