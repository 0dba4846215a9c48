# A thin layer over Meson. Targets that need packages install them when run as root.
PREFIX ?= /usr/local
AS_OWNER = scripts/as-owner

.PHONY: all sanitized test-programs demo test test-unprivileged test-runtimes test-collector test-vm test-release fuzz lint format bench install deb clean
.NOTPARALLEL:

all: build/build.ninja
	@$(AS_OWNER) ninja -C build

build/build.ninja:
	@$(AS_OWNER) meson setup build || { echo 'Try: sudo scripts/install-packages build' >&2; exit 1; }

# Without b_asneeded=false, the linker drops a library whose only used function ASan wraps.
build/sanitized/build.ninja:
	@$(AS_OWNER) meson setup build/sanitized -Dtests=true -Db_sanitize=address,undefined \
		-Db_lundef=false -Db_asneeded=false -Doptimization=1 -Dc_args=-fno-sanitize-recover=all

sanitized: build/sanitized/build.ninja
	@$(AS_OWNER) ninja -C build/sanitized

test-programs:
	@$(AS_OWNER) make -s -j$$(nproc) -C tests/programs OUT=../../build/programs

packages-%:
	@scripts/install-packages build $*

demo: packages-demo all
	@scripts/demo

# TESTS='-k shapes' goes to pytest.
test: packages-test all sanitized test-programs
	@scripts/test $(TESTS)

# The tests that read saved recordings, which need no root.
test-unprivileged: packages-test all sanitized test-programs
	@scripts/test --only unprivileged -n auto --maxprocesses 6 $(TESTS)

# Other versions of each language, Zig and Firefox come from conda-forge, and need micromamba on PATH.
test-runtimes: packages-test all sanitized test-programs
	@$(AS_OWNER) scripts/install-runtimes
	@scripts/test --only runtimes $(TESTS)

# Building the collector takes a few minutes, so this is apart from the other tests.
test-collector: packages-test all sanitized test-programs
	@$(AS_OWNER) cp -r tests/collector build
	@$(AS_OWNER) go -C build/collector build -mod=mod
	@/usr/bin/python3 -B -m pytest -m collector

# VM='--kernel x86-5.10 -k shapes' chooses; VM=--all runs everything.
test-vm: packages-vm all
	@$(AS_OWNER) /usr/bin/python3 -B tests/vm/run.py $(VM)

# RELEASE=forky chooses another release of Debian.
test-release: packages-release packages-vm all
	@scripts/try-release $(or $(RELEASE),trixie)

build/fuzz/build.ninja:
	@$(AS_OWNER) env CC=clang meson setup build/fuzz -Dtests=true -Dfuzz=true -Db_lundef=false \
		-Db_sanitize=address,undefined -Doptimization=1 \
		-Dc_args='-fsanitize=fuzzer-no-link -fno-sanitize-recover=all'

# FUZZ='cfi spec' chooses targets, and DURATION the seconds for each.
fuzz: packages-fuzz build/fuzz/build.ninja
	@$(AS_OWNER) ninja -C build/fuzz
	@$(AS_OWNER) env DURATION=$(DURATION) scripts/fuzz $(FUZZ)

lint: packages-lint sanitized
	@$(AS_OWNER) scripts/lint

format: packages-lint
	@$(AS_OWNER) scripts/lint --fix

# BENCH='build storm' picks benchmarks.
bench: packages-bench packages-vm all
	@$(AS_OWNER) ninja -C build bench-table bench-repeat bench-replay
	@/usr/bin/python3 -B bench/run.py $(BENCH)

install: build/build.ninja
	@$(AS_OWNER) meson configure build --prefix $(abspath $(PREFIX))
	@$(AS_OWNER) ninja -C build
	@meson install -C build --no-rebuild
	@chown --reference=build build/meson-logs/install-log.txt
	@case $(DESTDIR)$(abspath $(PREFIX)) in /usr | /usr/local) PATH=$$PATH:/sbin ldconfig ;; esac

deb: packages-deb build/build.ninja
	@$(AS_OWNER) meson configure build --prefix /usr
	@$(AS_OWNER) ninja -C build
	@$(AS_OWNER) packaging/make-deb

clean:
	rm -rf build node_modules
