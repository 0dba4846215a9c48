subdir('bpf')

protobuf = generator(
  find_program('protoc-c', native: true),
  output: ['@BASENAME@.pb-c.c', '@BASENAME@.pb-c.h'],
  arguments: ['--proto_path=@CURRENT_SOURCE_DIR@/export', '--c_out=@BUILD_DIR@', '@INPUT@'],
)

# The compiler does not list what EMBED() reads, so a digest of those files stands in for them.
embedded = custom_target(
  input: files('store/schema.sql', '../web/flame_graph.css', '../web/flame_graph.js'),
  output: 'embedded.h',
  capture: true,
  command: ['sh', '-c', 'echo "// $(cat "$@" | cksum)"', 'sh', '@INPUT@'],
)

sources = files(
  'analysis/call_tree.c',
  'analysis/cores.c',
  'analysis/critical_path.c',
  'analysis/findings.c',
  'analysis/hot_spots.c',
  'analysis/labels.c',
  'analysis/process_tree.c',
  'analysis/profile.c',
  'analysis/selection.c',
  'base/error.c',
  'base/json.c',
  'base/memory.c',
  'base/text.c',
  'base/text_pool.c',
  'base/user.c',
  'capture/capture.c',
  'capture/command.c',
  'capture/counters.c',
  'capture/exec.c',
  'capture/files.c',
  'capture/perf_event.c',
  'capture/privileges.c',
  'capture/processes.c',
  'capture/procfs.c',
  'capture/programs.c',
  'capture/samples.c',
  'capture/scope.c',
  'capture/sideband.c',
  'export/folded.c',
  'export/pprof.c',
  'export/svg.c',
  'object/debug_file.c',
  'object/debuginfod.c',
  'object/elf.c',
  'object/object.c',
  'object/open.c',
  'record/recorder.c',
  'store/event_writer.c',
  'store/format.c',
  'store/frame_details.c',
  'store/output_file.c',
  'store/reader.c',
  'store/stack_writer.c',
  'store/store.c',
  'store/writer.c',
  'symbols/arch_' + arch + '.c',
  'symbols/demangle.c',
  'symbols/kernel.c',
  'symbols/plt.c',
  'symbols/source_lines.c',
  'symbols/symbol_table.c',
  'unwind/address_space.c',
  'unwind/arch_' + arch + '.c',
  'unwind/cfi.c',
  'unwind/cfi_entry.c',
  'unwind/cfi_program.c',
  'unwind/code_path.c',
  'unwind/expression.c',
  'unwind/guess.c',
  'unwind/symbolic.c',
  'unwind/tables.c',
  'unwind/walk.c',
)

# Everything, with its internal functions visible to the command and the tests.
internals = static_library(
  'emberline_internals',
  sources,
  skeleton,
  embedded,
  protobuf.process('export/pprof.proto'),
  include_directories: includes,
  dependencies: dependencies,
  gnu_symbol_visibility: 'hidden',
  pic: true,
)
internals_dependency = declare_dependency(
  link_with: internals,
  include_directories: includes,
  dependencies: dependencies,
)

libemberline = shared_library(
  'emberline',
  link_whole: internals,
  link_args: '-Wl,--version-script=' + meson.current_source_dir() / 'libemberline.map',
  link_depends: 'libemberline.map',
  dependencies: dependencies,
  soversion: 0,
  install: true,
)
install_headers('../include/emberline.h')
import('pkgconfig').generate(libemberline, description: 'Records processes and their CPU stacks')
