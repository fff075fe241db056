docdir = get_option('datadir') / 'doc/vcpio'
scdoc = find_program('scdoc')

foreach page : ['vcpio.1', 'vcpio-list.5', 'vcpio-initrd.conf.5', 'vcpio-programs.7']
  custom_target(
    input: page + '.scd',
    output: page,
    command: scdoc,
    feed: true,
    capture: true,
    install: true,
    install_dir: get_option('mandir') / 'man' + page.split('.')[-1],
  )
endforeach

install_data('recipes.md', 'formats.md', 'performance.md', 'performance.svg', install_dir: docdir)
