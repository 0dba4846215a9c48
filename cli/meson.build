cli_includes = include_directories('.')
cli_values = files('values.c')
cli_sources = cli_values + files(
  'display.c',
  'doctor.c',
  'export.c',
  'inspect.c',
  'losses.c',
  'main.c',
  'options.c',
  'output.c',
  'query.c',
  'record.c',
  'report/json.c',
  'report/processes.c',
  'report/report.c',
  'report/samples.c',
  'report/summary.c',
  'report/tree.c',
  'session.c',
  'symbolize.c',
  'watch.c',
  'watch_format.c',
)
