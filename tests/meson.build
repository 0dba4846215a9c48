cmocka = dependency('cmocka')

names = [
  'address_space', 'branches', 'cfi', 'code', 'critical_path', 'damage', 'display', 'elf_copy', 'event_spec',
  'held_stacks', 'labels', 'names', 'processes', 'spec', 'stack_tree', 'step', 'tables', 'text', 'type', 'values',
  'live_frames', 'namer', 'own_limits', 'plan', 'verdict',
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

# With any other compiler the fuzz targets are only compiled, so that they stay in step.
foreach name : ['cfi', 'elf', 'go_table', 'jit_names', 'recording', 'spec', 'step', 'tables']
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
