datadir = get_option('datadir')
configure_file(
  input: 'emberline-agent.service.in',
  output: 'emberline-agent.service',
  configuration: {'bindir': get_option('prefix') / get_option('bindir')},
  install_dir: 'lib/systemd/system',
)
install_data('emberline.bash', rename: 'emberline', install_dir: datadir / 'bash-completion/completions')
zsh_functions = get_option('prefix') == '/usr' ? 'zsh/vendor-completions' : 'zsh/site-functions'
install_data('emberline.zsh', rename: '_emberline', install_dir: datadir / zsh_functions)
install_data('../README.md', install_dir: datadir / 'doc/emberline')
install_subdir('../docs', install_dir: datadir / 'doc/emberline')
install_subdir('../examples', install_dir: datadir / 'doc/emberline')

if meson.can_run_host_binaries() and not get_option('tests')
  custom_target(
    output: 'emberline.1',
    command: [find_program('make-man-page'), emberline],
    depends: emberline_agent,
    capture: true,
    install: true,
    install_dir: get_option('mandir') / 'man1',
  )
  custom_target(
    input: internals,
    output: 'libemberline.a',
    command: [
      find_program('make-static-library'), '@OUTPUT@', '@INPUT@',
      find_program('objcopy'), find_program('ar'), cc.cmd_array(),
    ],
    install: true,
    install_dir: get_option('libdir'),
  )
endif
