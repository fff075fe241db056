prefix = get_option('prefix')
bindir = prefix / get_option('bindir')
libexecdir = prefix / get_option('libexecdir') / 'vcpio'
# Kernel hooks are looked for in /etc and /usr/lib only, never in /usr/local/etc.
etcdir = prefix == '/usr/local' ? '/etc' : prefix / get_option('sysconfdir')
plugindir = (prefix == '/usr' ? '/usr/lib' : etcdir) / 'kernel/install.d'

# Likewise, mount(8) looks for its helpers in /sbin.
sbindir = prefix == '/usr/local' ? '/usr/sbin' : prefix / get_option('sbindir')

# source, folder, installed name, mode
foreach hook : [
  ['config.bash', libexecdir, 'config.bash', 'rw-r--r--'],
  ['debian.bash', libexecdir, 'debian.bash', 'rw-r--r--'],
  ['loaders.bash', libexecdir, 'loaders.bash', 'rw-r--r--'],
  ['restage.bash', libexecdir, 'restage.bash', 'rw-r--r--'],
  ['initrd.conf', get_option('datadir') / 'vcpio', 'initrd.conf', 'rw-r--r--'],
  ['kernel-install', plugindir, '59-vcpio-uki.install', 'rwxr-xr-x'],
  ['kernel-install', plugindir, '87-vcpio.install', 'rwxr-xr-x'],
  ['kernel-install-late', plugindir, '91-vcpio-late.install', 'rwxr-xr-x'],
  ['post-update', etcdir / 'initramfs/post-update.d', '00-vcpio', 'rwxr-xr-x'],
  ['postinst', etcdir / 'kernel/postinst.d', 'vcpio', 'rwxr-xr-x'],
  ['postrm', etcdir / 'kernel/postrm.d', 'vcpio', 'rwxr-xr-x'],
  ['mount-helper', sbindir, 'mount.fuse.vcpio', 'rwxr-xr-x'],
  ['vcpio-mount.service', docdir, 'vcpio-mount.service', 'rw-r--r--'],
]
  install_data(
    configure_file(
      input: 'hooks' / hook[0],
      output: hook[2] == 'vcpio' ? hook[0] : hook[2],
      configuration: {'BINDIR': bindir, 'LIBEXECDIR': libexecdir, 'ETCDIR': etcdir},
    ),
    install_dir: hook[1],
    rename: hook[2],
    install_mode: hook[3],
  )
endforeach

install_emptydir(etcdir / 'vcpio')

# Outside PATH, where they cannot shadow the originals.
foreach name : ['gen_init_cpio', 'dracut-cpio']
  install_symlink(
    name,
    install_dir: libexecdir,
    pointing_to: run_command('realpath', '-ms', '--relative-to', libexecdir, bindir / 'vcpio', check: true).stdout().strip(),
  )
endforeach

install_data(
  'completion.bash',
  install_dir: get_option('datadir') / 'bash-completion/completions',
  rename: 'vcpio',
)
