# The programs that the end-to-end tests profile: make OUT=DIRECTORY [ARCH=... SYSROOT=FLAGS].
ARCH ?= $(shell uname -m)
TOOL = $(ARCH)-linux-gnu-
GCC = $(TOOL)gcc
CLANG = clang --target=$(ARCH)-linux-gnu
FLAGS = -O2 -g -fomit-frame-pointer -Wall -Wextra -Werror -pthread -ffile-prefix-map=$(CURDIR)=.
SHAPES = ../workloads/shapes.c

shapes-gcc = $(GCC)
shapes-clang = $(CLANG)
shapes-gold = $(GCC) -fuse-ld=gold
shapes-lld = $(CLANG) -fuse-ld=lld
shapes-mold = $(CLANG) -fuse-ld=mold
shapes-no-pie = $(GCC) -no-pie
shapes-static = $(GCC) -static
shapes-static-pie = $(GCC) -static-pie
shapes-musl = musl-gcc
shapes-musl-static = musl-gcc -static
shapes-debug-frame = $(GCC) -fno-asynchronous-unwind-tables -fno-unwind-tables -gz
shapes-no-cfi = $(GCC) -fno-asynchronous-unwind-tables -fno-unwind-tables
shapes-no-header = $(GCC) -Wl,--no-eh-frame-hdr
shapes-no-build-id = $(GCC) -Wl,--build-id=none
shapes-few-symbols = $(GCC) -Wl,--export-dynamic-symbol=middle
shapes-pac = $(GCC) -mbranch-protection=pac-ret
shapes-pac-clang = $(CLANG) -mbranch-protection=pac-ret+b-key+leaf

# Those that are built for guests too, and those that need more of the machine's own tools.
PORTABLE_SHAPES = $(addprefix shapes-,gcc clang lld no-pie static static-pie debug-frame no-cfi \
	no-header no-build-id $(if $(filter aarch64,$(ARCH)),pac pac-clang))
NATIVE_SHAPES = $(addprefix shapes-,gold mold musl musl-static few-symbols)
COMPILED = $(PORTABLE_SHAPES) $(NATIVE_SHAPES)
PORTABLE = $(PORTABLE_SHAPES) shapes-frame-pointer awkward-gcc awkward-clang awkward-lld lifecycle memory fibers probed everyday \
	thirty-two first.so code-first.so second.so modest_pmu.so precise_attach kernel_stacks kernel_stacks.bpf.o huge-code \
	$(ARGUMENTS) exceptions-gcc-O0 exceptions-gcc-O2 goroutines libversions.so versions spinners titled \
	$(MARKED) generator hang waits $(addprefix go-,plain stripped-pie cgo-stripped-pie)
ARGUMENTS = $(addprefix arguments-,gcc-O0 gcc-O2 clang-O0 clang-O2 $(if $(filter aarch64,$(ARCH)),pac-O2))
PORTABLE += preempted readable allocator interfaces interfaces-pie
MARKED = $(addprefix marked-,gcc-O2 gcc-O0 clang-O2 no-pie lld $(if $(filter x86_64,$(ARCH)),intel))
PROGRAMS = $(PORTABLE) $(NATIVE_SHAPES) names-gcc names-clang exceptions-clang-O0 exceptions-clang-O2 \
	go-cgo-lld hostile service picky_uprobes.so own-state slow-server

all: $(addprefix $(OUT)/,$(PROGRAMS))
portable: $(addprefix $(OUT)/,$(PORTABLE))
$(addprefix $(OUT)/,$(PROGRAMS)): Makefile burn.h | $(OUT)

$(OUT):
	mkdir -p $@

$(addprefix $(OUT)/,$(COMPILED)): $(OUT)/%: $(SHAPES)
	$($*) $(FLAGS) $(SHAPES) -o $@
	$(if $(filter shapes-no-cfi,$*),$(TOOL)strip --strip-debug $@)

$(OUT)/shapes-frame-pointer: $(SHAPES)
	$(GCC) $(FLAGS) -fno-omit-frame-pointer -no-pie $(SHAPES) -o $@

$(OUT)/awkward-gcc $(OUT)/awkward-clang $(OUT)/awkward-lld: $(OUT)/awkward-%: awkward.c awkward_$(ARCH).S
	$(shapes-$*) $(FLAGS) -fno-builtin -Wl,-z,lazy awkward.c awkward_$(ARCH).S -o $@

$(OUT)/names-gcc: names.cc
	$(GCC) $(FLAGS) -fno-exceptions names.cc -o $@
$(OUT)/names-clang: names.cc
	$(CLANG) $(FLAGS) -fno-exceptions names.cc -o $@

# The stem is COMPILER-LEVEL.
part = $(word $1,$(subst -, ,$*))
$(OUT)/arguments-%: arguments.c
	$(shapes-$(call part,1)) $(FLAGS) -$(call part,2) arguments.c -o $@
$(OUT)/exceptions-%: exceptions.cc
	$(if $(filter gcc-%,$*),$(TOOL)g++,clang++) $(FLAGS) -$(call part,2) -std=c++17 -static-libstdc++ \
		-static-libgcc exceptions.cc -o $@

marked-gcc-O2 = $(GCC)
marked-gcc-O0 = $(GCC) -O0
marked-clang-O2 = $(CLANG)
marked-no-pie = $(GCC) -fno-pie -no-pie
marked-lld = $(CLANG) -fuse-ld=lld
marked-intel = $(GCC) -masm=intel
# <sys/sdt.h> is the same for every architecture. No instruction may come before a probe's.
$(addprefix $(OUT)/,$(MARKED)): $(OUT)/%: marked.c
	$(firstword $($*)) $(FLAGS) $(wordlist 2,9,$($*)) $(if $(filter x86_64,$(ARCH)),-fcf-protection=none) \
		-idirafter /usr/include/$(shell gcc -print-multiarch) marked.c -o $@

GO = GOARCH=$(if $(filter aarch64,$(ARCH)),arm64,amd64) GOCACHE=$(abspath $(OUT))/../go-cache CC=$(GCC) \
	CGO_ENABLED=$(if $(findstring cgo,$(@F)),1,0) go build -trimpath -buildvcs=false -o $(abspath $@)
go-stripped-pie = -buildmode=pie -ldflags='-s -w'
go-cgo-stripped-pie = -buildmode=pie -ldflags='-s -w -linkmode=external'
go-cgo-lld = -buildmode=pie -ldflags='-linkmode=external -extld=clang -extldflags=-fuse-ld=lld'
$(OUT)/goroutines: goroutines.go
	$(GO) goroutines.go
$(OUT)/interfaces $(OUT)/interfaces-pie: interfaces.go
	$(GO) $(if $(findstring pie,$(@F)),-buildmode=pie) interfaces.go
$(OUT)/go-%: $(wildcard runtimes/go/*)
	cd runtimes/go && $(GO) $(go-$*)

$(OUT)/libversions.so: versions.c versions.map
	$(GCC) $(FLAGS) -shared -fPIC -Wl,--version-script=versions.map versions.c -o $@
$(OUT)/versions: versions.c $(OUT)/libversions.so
	$(GCC) $(FLAGS) -fno-builtin -DCALLER versions.c -L$(OUT) -lversions -o $@

$(OUT)/first.so: library.c
	$(GCC) $(FLAGS) -shared -fPIC library.c -o $@
$(OUT)/code-first.so: library.c
	$(GCC) $(FLAGS) -shared -fPIC -Wl,-z,noseparate-code library.c -o $@
$(OUT)/second.so: library.c
	$(GCC) $(FLAGS) -shared -fPIC -DNAME=second_library -DFRAME_SIZE=3000 library.c -o $@

$(OUT)/kernel_stacks: kernel_stacks.c kernel_stacks.h
	$(GCC) $(FLAGS) $(SYSROOT) kernel_stacks.c -lbpf -o $@
$(OUT)/kernel_stacks.bpf.o: kernel_stacks.bpf.c kernel_stacks.h
	clang --target=bpf -mcpu=v1 -O2 -g -Wall -Wextra -Werror \
		-idirafter /usr/include/$(shell gcc -print-multiarch) -c kernel_stacks.bpf.c -o $@

$(OUT)/generator: runtimes/generator.c
	$(GCC) $(FLAGS) runtimes/generator.c -o $@
$(OUT)/hang: ../workloads/hang.c
	$(GCC) $(FLAGS) ../workloads/hang.c -o $@
$(OUT)/waits: ../workloads/waits.c
	$(GCC) $(FLAGS) ../workloads/waits.c -o $@

$(OUT)/service: ../workloads/service.c
	$(GCC) $(FLAGS) ../workloads/service.c -o $@

$(OUT)/hostile: ../workloads/hostile.c
	$(GCC) $(FLAGS) ../workloads/hostile.c -o $@

$(OUT)/huge-code: huge_code.c
	$(GCC) $(FLAGS) huge_code.c -o $@

$(OUT)/everyday: everyday.c
	$(GCC) $(FLAGS) everyday.c -o $@

$(OUT)/slow-server: slow_server.c
	$(GCC) $(FLAGS) slow_server.c -o $@

$(OUT)/own-state: own_state.c
	$(GCC) $(FLAGS) own_state.c -o $@

$(OUT)/lifecycle $(OUT)/memory $(OUT)/fibers $(OUT)/probed $(OUT)/spinners $(OUT)/titled: $(OUT)/%: %.c
	$(GCC) $(FLAGS) $< -o $@

$(OUT)/thirty-two: thirty_two.c
	clang --target=$(if $(filter aarch64,$(ARCH)),armv7-linux-gnueabi,i386-linux-gnu) -fuse-ld=lld \
		-O1 -Wall -Wextra -Werror -static -nostdlib thirty_two.c -o $@

$(OUT)/precise_attach: precise_attach.c
	$(GCC) $(FLAGS) $(SYSROOT) precise_attach.c -lbpf -o $@
$(OUT)/modest_pmu.so $(OUT)/picky_uprobes.so: $(OUT)/%.so: %.c
	$(GCC) $(FLAGS) -shared -fPIC $*.c -o $@

$(OUT)/readable $(OUT)/allocator: $(OUT)/%: %.c
	$(GCC) $(FLAGS) $< -o $@

$(OUT)/preempted: preempted.c
	$(GCC) $(FLAGS) -static preempted.c -o $@
