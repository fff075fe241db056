check = dependency('check', required: get_option('tests'))

if check.found()
  unit = executable(
    'unit',
    files(
      'unit/base.c',
      'unit/fixture.c',
      'unit/job.c',
      'unit/layout.c',
      'unit/list.c',
      'unit/main.c',
      'unit/manifest.c',
      'unit/merge.c',
      'unit/plan.c',
      'unit/stacks.c',
      'unit/source_file.c',
      'unit/resolve.c',
      'unit/walk.c',
    ),
    c_args: cc.get_supported_arguments('-Wno-format-extra-args'),
    dependencies: [core, check],
  )
  test('unit', unit, timeout: 300)

  # The helpers share no code with vcpio, and stay unsanitised so that a guest can run them.
  plain = ['b_sanitize=none']
  executable('race', 'helpers/race.c', dependencies: dependency('threads'), override_options: plain)
  executable('stall', 'helpers/stall.c', dependencies: dependency('threads'), override_options: plain)
  executable('deny', 'helpers/deny.c', dependencies: dependency('libseccomp'), override_options: plain)
  shared_module('stutter', 'helpers/stutter.c', name_prefix: '', override_options: plain)
  shared_module('quirks', 'helpers/quirks.c', name_prefix: '', override_options: plain)
  shared_module('meanwhile', 'helpers/meanwhile.c', name_prefix: '', override_options: plain)
endif

if get_option('fuzz')
  foreach name : ['list', 'image', 'source', 'elf']
    executable('fuzz-' + name, 'fuzz' / name + '.c', dependencies: core, link_args: '-fsanitize=fuzzer')
  endforeach
endif
