clang = find_program(get_option('clang'), native: true)
# Ubuntu's bpftool is a script that wants the running kernel's tools; any version of it will do.
bpftool = find_program(
  run_command(meson.project_source_root() / 'scripts/find-bpftool', check: true).stdout().strip(),
  native: true,
)

# For the BPF target, clang does not look where Debian keeps an architecture's kernel headers. They
# are the same on every architecture for what these programs use, so the build machine's will do.
kernel_headers = '/usr/include' / build_machine.cpu_family() + '-linux-gnu'
bpf_compile = [
  clang, '--target=bpf', '-mcpu=v1', '-std=gnu11', '-O2', '-g', '-ffreestanding',
  '-Wall', '-Wextra', '-Werror', arch_args,
  '-I', meson.project_source_root() / 'src', '-idirafter', kernel_headers,
  '-MD', '-MF', '@DEPFILE@', '-c', '@INPUT@', '-o', '@OUTPUT@',
]

bpf_objects = []
lean_objects = [] # see without_stacks.h
foreach name : [
  'scope', 'access', 'exec', 'file', 'memory', 'stack', 'generated', 'script', 'sample', 'wait', 'fetch', 'call',
  'probe', 'quota', 'title', 'totals',
] + runtime_programs
  object = custom_target(
    input: name + '.bpf.c',
    output: '@BASENAME@.o',
    depfile: '@BASENAME@.d',
    command: bpf_compile,
  )
  bpf_objects += object
  if name in ['exec', 'probe']
    object = custom_target(
      input: name + '.bpf.c',
      output: 'lean_@BASENAME@.o',
      depfile: 'lean_@BASENAME@.d',
      command: bpf_compile + ['-include', 'bpf/without_stacks.h'],
    )
  endif
  lean_objects += object
endforeach

bpf_linked = custom_target(
  input: bpf_objects,
  output: 'programs.bpf.o',
  command: [bpftool, 'gen', 'object', '@OUTPUT@', '@INPUT@'],
)
skeleton = custom_target(
  input: bpf_linked,
  output: 'skeleton.h',
  capture: true,
  command: [bpftool, 'gen', 'skeleton', '@INPUT@', 'name', 'skeleton'],
)

lean_linked = custom_target(
  input: lean_objects,
  output: 'lean_programs.bpf.o',
  command: [bpftool, 'gen', 'object', '@OUTPUT@', '@INPUT@'],
)
lean_skeleton = custom_target(
  input: lean_linked,
  output: 'lean_skeleton.h',
  capture: true,
  command: [bpftool, 'gen', 'skeleton', '@INPUT@', 'name', 'lean_skeleton'],
)
