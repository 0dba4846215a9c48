"""Fetches Debian packages of any release and architecture, without installing them.

As a program, it prints the mirror that they come from.
"""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

KEYRING = "/usr/share/keyrings/debian-archive-keyring.gpg"


def output(*command, **options):
    result = subprocess.run(command, capture_output=True, text=True, **options)
    if result.returncode:
        sys.exit(f"{' '.join(map(str, command))} failed:\n{result.stdout}{result.stderr}")
    return result.stdout


def own_release():
    return re.search(r"VERSION_CODENAME=(\w+)", Path("/etc/os-release").read_text())[1]


def mirror(suffix, variable):
    """Where this machine's apt gets its own release from, unless the environment names a place."""
    if variable in os.environ:
        return os.environ[variable]
    sources = output("apt-get", "update", "--print-uris")
    found = re.search(rf"'(\S+/debian\S*)/dists/{own_release()}{suffix}/InRelease'", sources)
    return found[1] if found else sys.exit(f"apt has no Debian mirror here; set {variable}")


class Archive:
    """An apt of its own, which knows of nothing installed."""

    def __init__(self, folder, release, architecture):
        self.folder = folder / f"apt-{release}-{architecture}"
        self.release = release
        self.options = [
            f"-oDir::State={self.folder}",
            f"-oDir::State::status={self.folder}/status",
            f"-oDir::Cache={self.folder}",
            f"-oDir::Etc::sourcelist={self.folder}/sources.list",
            "-oDir::Etc::sourceparts=-",
            f"-oAPT::Architecture={architecture}",
            f"-oAPT::Architectures={architecture}",
            "-oAcquire::Retries=3",
            "-oDebug::NoLocking=1",
        ]

    def update(self, only_newest=False):
        """With `only_newest`, reads just the suite in which a kernel's updates appear."""
        for name in ["lists/partial", "archives/partial"]:
            (self.folder / name).mkdir(parents=True, exist_ok=True)
        (self.folder / "status").touch()
        suites = {}
        if not self.release.endswith("-backports"):
            suites[f"{self.release}-security"] = mirror("-security", "DEBIAN_SECURITY_MIRROR")
        if not (only_newest and suites):
            suites[self.release] = mirror("", "DEBIAN_MIRROR")
        lines = [f"deb [signed-by={KEYRING}] {url} {suite} main\n" for suite, url in suites.items()]
        (self.folder / "sources.list").write_text("".join(lines))
        output("apt-get", *self.options, "update")

    def unpack_all(self, tree):
        for package in sorted(self.folder.glob("archives/*.deb")):
            unpack = (
                'dpkg-deb --fsys-tarfile "$0" |'
                ' tar -xC "$1" --keep-directory-symlink --no-same-owner'
            )
            output("bash", "-o", "pipefail", "-c", unpack, package, tree)
            package.unlink()


def fetch_kernel(folder, release, architecture, meta_package):
    """Returns a tree with the kernel that the meta package stands for today."""
    tree = folder / f"{meta_package}-{release}"
    if not tree.exists():
        archive = Archive(folder, release, architecture)
        archive.update(only_newest=True)

        def parts(package):
            needs = output("apt-cache", *archive.options, "depends", package)
            return re.findall(r"Depends: (linux-(?:image|base|binary|modules)-\d\S+)", needs)

        # Newer kernels keep their configuration, program and modules in packages of their own.
        image = parts(meta_package)[0]
        packages = [image, *parts(image)]
        output("apt-get", *archive.options, "download", *packages, cwd=archive.folder / "archives")
        archive.unpack_all(partial := fresh(tree))
        partial.rename(tree)
    return tree


def fetch_system(folder, architecture, packages, name="system", release=None):
    """Returns a tree with the packages and all that they need, by default of our own release."""
    tree, release = folder / f"{name}-{architecture}", release or own_release()
    wanted = " ".join([release, *packages])
    if not tree.exists() or (tree / "packages").read_text() != wanted:
        archive = Archive(folder, release, architecture)
        archive.update()
        output(
            "apt-get",
            *archive.options,
            "install",
            "-y",
            "--download-only",
            "--no-install-recommends",
            *packages,
        )
        partial = fresh(tree)
        for merged in ["bin", "sbin", "lib", "lib64"]:
            (partial / "usr" / merged).mkdir(parents=True)
            (partial / merged).symlink_to(f"usr/{merged}")
        archive.unpack_all(partial)

        # A compiler would follow an absolute link out of the tree.
        for link in partial.glob("usr/lib/*/*.so*"):
            if link.is_symlink() and (target := link.readlink()).is_absolute():
                link.unlink()
                link.symlink_to(os.path.relpath(f"{partial}{target}", link.parent))
        # Compiling Python's library takes long under emulation.
        library = partial / "usr/lib"
        subprocess.run(
            [
                sys.executable,
                "-m",
                "compileall",
                "-qq",
                "--invalidation-mode=unchecked-hash",
                *library.glob("python3*"),
            ]
        )
        (partial / "packages").write_text(wanted)
        shutil.rmtree(tree, ignore_errors=True)
        partial.rename(tree)
    return tree


def fresh(tree):
    partial = tree.with_name(tree.name + ".partial")
    shutil.rmtree(partial, ignore_errors=True)
    partial.mkdir(parents=True)
    return partial


if __name__ == "__main__":
    print(mirror("", "DEBIAN_MIRROR"))
