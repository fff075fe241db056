docdir = get_option('datadir') / 'doc/vcpio'
scdoc = find_program('scdoc')

# Each page, with the commands that share it.
pages = {
  'vcpio.1': [],
  'vcpio-fleet.7': [],
  'vcpio-initrd.conf.5': [],
  'vcpio-inspect.1': ['cat', 'diff', 'explain', 'extract', 'list', 'verify'],
  'vcpio-list.5': [],
  'vcpio-mount.1': [],
  'vcpio-run.1': [],
  'vcpio-sources.7': [],
  'vcpio-stage.1': ['restage'],
  'vcpio-write.1': ['cp', 'dracut-cpio', 'exec', 'gen_init_cpio'],
}

foreach page, commands : pages
  section = get_option('mandir') / 'man' + page.split('.')[-1]
  custom_target(
    input: page + '.scd',
    output: page,
    command: scdoc,
    feed: true,
    capture: true,
    install: true,
    install_dir: section,
  )
  foreach command : commands
    install_symlink(f'vcpio-@command@.1', install_dir: section, pointing_to: page)
  endforeach
endforeach

install_data(
  'architecture.md',
  'changelog.md',
  'formats.md',
  'performance.md',
  'performance.svg',
  'recipes.md',
  install_dir: docdir,
)
