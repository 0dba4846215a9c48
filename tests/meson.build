cmocka = dependency('cmocka')

names = [
  'address_space', 'branches', 'cfi', 'code', 'critical_path', 'damage', 'event_spec', 'labels',
  'names', 'spec', 'step', 'tables', 'text', 'values',
]
foreach name : names
  test(
    name,
    executable(
      'test_' + name,
      'unit/test_' + name + '.c',
      name == 'values' ? cli_values : [],
      c_args: '-DEMBERLINE_PROGRAM="@0@"'.format(emberline.full_path()),
      include_directories: cli_includes,
      dependencies: [internals_dependency, cmocka],
    ),
  )
endforeach
