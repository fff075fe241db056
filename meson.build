project(
  'vcpio',
  'c',
  version: '0.2.0',
  meson_version: '>=1.0',
  default_options: ['c_std=gnu11', 'warning_level=2', 'buildtype=debugoptimized'],
)

cc = meson.get_compiler('c')
add_project_arguments(
  '-D_GNU_SOURCE',
  '-D_FILE_OFFSET_BITS=64',
  '-DVCPIO_VERSION="@0@"'.format(meson.project_version()),
  cc.get_supported_arguments(
    '-Wformat=2',
    '-Wmissing-prototypes',
    '-Wshadow',
    '-Wstrict-prototypes',
    '-Wundef',
    '-Wvla',
    '-Wno-unused-parameter',
  ),
  language: 'c',
)

dependencies = [
  dependency('threads'),
  dependency('dl'),
  dependency('fuse3', version: '>=3.14'),
  dependency('liburing', version: '>=2.3'),
  dependency('libseccomp', version: '>=2.5'),
]
# Headers only: xxHash and jsmn are compiled in, and the others are loaded when they are needed.
foreach name : [
  'libxxhash',
  'zlib',
  'libzstd',
  'liblzma',
  'liblz4',
  'lzo2',
  'libarchive',
  'libcrypto',
  'libelf',
  'libkmod',
]
  dependencies += dependency(name).partial_dependency(compile_args: true, includes: true)
endforeach
cc.has_header('bzlib.h', required: true)
cc.has_header('jsmn.h', required: true)

subdir('src')
subdir('docs')
subdir('tools')
subdir('tests')
