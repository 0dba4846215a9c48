cmocka = dependency('cmocka')

names = [
  'address_space', 'branches', 'cfi', 'code', 'critical_path', 'damage', 'display', 'elf_copy', 'event_spec',
  'held_stacks', 'labels', 'names', 'processes', 'spec', 'stack_tree', 'step', 'tables', 'text', 'type', 'values',
  'containers', 'inflate', 'live_frames', 'namer', 'operand', 'own_limits', 'plan', 'redactor', 'tally', 'verdict',
]
foreach name : names
  test(
    name,
    executable(
      'test_' + name,
      'unit/test_' + name + '.c',
      link_with: commands,
      c_args: '-DEMBERLINE_PROGRAM="@0@"'.format(emberline.full_path()),
      include_directories: cli_includes,
      dependencies: [internals_dependency, cmocka],
    ),
  )
endforeach

# unit/fake_kernel.c replaces these.
wraps = []
foreach name : [
  'files_create', 'files_destroy', 'files_find_for_good', 'files_find_mapped', 'files_note_end_of_job',
  'files_read_counters', 'files_trim', 'programs_add_file', 'programs_inspect_wait', 'programs_clock_offset_ns', 'programs_create',
  'programs_destroy', 'programs_read_counters', 'programs_release_task', 'programs_remove_file',
  'programs_ring_fd', 'programs_stop', 'programs_table_memory', 'ring_buffer__consume', 'ring_buffer__free',
  'ring_buffer__new', 'sampler_create', 'sampler_destroy', 'sideband_watch_cpu', 'programs_confirm_title',
  'programs_watch_quotas', 'programs_report_usage', 'programs_note_misses',
]
  wraps += '-Wl,--wrap=' + name
endforeach
test(
  'replay',
  executable(
    'test_replay',
    'unit/test_replay.c',
    'unit/fake_kernel.c',
    link_args: wraps,
    dependencies: [internals_dependency, cmocka],
  ),
)

# With any other compiler the fuzz targets are only compiled, so that they stay in step.
foreach name : [
  'cfi', 'elf', 'go_table', 'hotspot', 'jit_names', 'operands', 'pack', 'php', 'probes', 'python', 'recording', 'ruby',
  'spec', 'split', 'step', 'tables', 'v8',
]
  build_target(
    'fuzz_' + name,
    'fuzz' / name + '.c',
    target_type: get_option('fuzz') ? 'executable' : 'static_library',
    link_args: '-fsanitize=fuzzer',
    link_with: commands,
    include_directories: cli_includes,
    dependencies: internals_dependency,
  )
endforeach
