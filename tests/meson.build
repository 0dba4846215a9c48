cmocka = dependency('cmocka')

foreach name : ['address_space', 'cfi', 'critical_path', 'damage', 'labels', 'names', 'step', 'tables', 'text', 'values']
  test(
    name,
    executable(
      'test_' + name,
      'unit/test_' + name + '.c',
      name == 'values' ? cli_values : [],
      include_directories: cli_includes,
      dependencies: [internals_dependency, cmocka],
    ),
  )
endforeach
