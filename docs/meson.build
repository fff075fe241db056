docdir = get_option('datadir') / 'doc/vcpio'
scdoc = find_program('scdoc')

pages = [
  'vcpio-cat.1',
  'vcpio-changes.7',
  'vcpio-containers.7',
  'vcpio-cp.1',
  'vcpio-diff.1',
  'vcpio-dracut-cpio.1',
  'vcpio-entries.7',
  'vcpio-exec.1',
  'vcpio-explain.1',
  'vcpio-extract.1',
  'vcpio-flatten.7',
  'vcpio-fleet.7',
  'vcpio-gen_init_cpio.1',
  'vcpio-initrd.conf.5',
  'vcpio-list.1',
  'vcpio-list.5',
  'vcpio-mount.1',
  'vcpio-programs.7',
  'vcpio-reflink.7',
  'vcpio-restage.1',
  'vcpio-run.1',
  'vcpio-sources.7',
  'vcpio-stage.1',
  'vcpio-verify.1',
  'vcpio-write.1',
  'vcpio.1',
]

foreach page : pages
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

install_data(
  'changelog.md',
  'formats.md',
  'performance.md',
  'performance.svg',
  'recipes.md',
  install_dir: docdir,
)
