# Apart from the rest, since libcurl takes longer to load than all of emberline.
agent_dependencies = [dependency('libcurl'), dependency('libmicrohttpd')]
agent = static_library(
  'emberline_agent',
  files(
    'agent.c',
    'archive.c',
    'cgroup_labels.c',
    'client.c',
    'delivery.c',
    'kill_switch.c',
    'listener.c',
    'metrics.c',
    'otlp.c',
    'packer.c',
    'pprof_backends.c',
    'shipment.c',
    'state_file.c',
  ),
  protobuf.process('otlp.proto'),
  dependencies: [internals_dependency, agent_dependencies],
)
agent_dependency = declare_dependency(
  link_with: agent,
  dependencies: [internals_dependency, agent_dependencies],
)
