project(
  'dejafind', 'c',
  meson_version: '>=1.3',
  default_options: ['c_std=gnu11', 'warning_level=2', 'buildtype=release'],
)

python = import('python').find_installation(pure: false)
compiler = meson.get_compiler('c')

# Every C file under native/ belongs to the one extension module.
sources = run_command(
  python, '-c', 'import glob; print(*sorted(glob.glob("native/**/*.c", recursive=True)))',
  check: true,
).stdout().split()

python.extension_module(
  '_native', sources,
  c_args: ['-D_GNU_SOURCE', '-Wshadow', '-Wvla'],
  include_directories: 'native',
  dependencies: [dependency('threads'), compiler.find_library('dl', required: false)],
  limited_api: '3.11',
  subdir: 'dejafind',
  install: true,
)

install_subdir(
  'src/dejafind',
  install_dir: python.get_install_dir(),
  exclude_files: ['_native.abi3.so'],
  install_tag: 'python-runtime',
)

# Not an entry point: the wrapper that pip writes for one imports `re`, which costs 7 ms.
install_data('src/deja', install_dir: get_option('bindir'), install_mode: 'rwxr-xr-x')
