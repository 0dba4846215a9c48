project(
  'emberline',
  'c',
  version: '0.2.0',
  license: 'MIT',
  meson_version: '>=0.61',
  default_options: ['c_std=gnu11', 'warning_level=2', 'werror=true', 'buildtype=debugoptimized'],
)

cc = meson.get_compiler('c')
arch = host_machine.cpu_family()
if not import('fs').exists('src/unwind/arch_' + arch + '.h')
  error('emberline has not been ported to ' + arch)
endif

arch_args = ['-DARCH_FILE=arch_' + arch + '.h', '-include', meson.project_source_root() / 'src/base/arch.h']
add_project_arguments(
  arch_args,
  '-D_GNU_SOURCE',
  '-DEMBERLINE_VERSION="@0@"'.format(meson.project_version()),
  '-DSOURCE_ROOT="@0@/"'.format(meson.project_source_root()),
  '-Wshadow',
  '-Wformat=2',
  '-Wmissing-prototypes',
  language: 'c',
)

includes = include_directories('include', 'src')
dependencies = [
  arch == 'x86_64' ? dependency('capstone', include_type: 'system') : [],
  dependency('jansson'),
  dependency('libbpf', version: '>=1.1'),
  dependency('libdw'),
  dependency('libelf'),
  dependency('libdeflate'),
  dependency('liblzma'),
  dependency('libprotobuf-c'),
  dependency('libxxhash').partial_dependency(compile_args: true), # only its header
  dependency('sqlite3'),
  dependency('threads'),
  dependency('zlib'),
  cc.find_library('iberty'),
  cc.find_library('resolv'), # for base64
  cc.find_library('dl', required: false),
]

subdir('src')
subdir('src/agent')
subdir('cli')
commands = static_library(
  'commands',
  cli_sources,
  include_directories: cli_includes,
  dependencies: [internals_dependency, cli_dependencies],
)
emberline = executable(
  'emberline',
  'cli/main.c',
  link_with: commands,
  dependencies: internals_dependency,
  install: true,
)
emberline_agent = executable(
  'emberline-agent',
  'cli/agent/main.c',
  link_with: commands,
  include_directories: cli_includes,
  dependencies: agent_dependency,
  install: true,
)
executable('bench-table', 'bench/table.c', dependencies: internals_dependency, build_by_default: false)
executable('bench-repeat', 'bench/repeat.c', dependencies: internals_dependency, build_by_default: false)
executable(
  'bench-replay',
  'bench/replay.c',
  link_args: '-Wl,--wrap=programs_ring_fd,--wrap=ring_buffer__new,--wrap=ring_buffer__consume',
  dependencies: internals_dependency,
  build_by_default: false,
)
subdir('packaging')
if get_option('tests')
  subdir('tests')
endif
