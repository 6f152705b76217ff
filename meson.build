project(
  'dejafind',
  version: run_command(
    'sed', '-n', 's/^__version__ = "\\(.*\\)".*/\\1/p', 'src/dejafind/__init__.py', check: true,
  ).stdout().strip(),
  meson_version: '>=1.3',
  default_options: ['c_std=gnu11', 'warning_level=2', 'buildtype=release'],
)

if host_machine.system() != 'linux'
  error('dejafind runs only on Linux.')
elif not add_languages('c', native: false, required: false)
  error('Building dejafind needs a working C compiler. On Debian or Ubuntu: apt install gcc libc6-dev python3-dev')
endif
compiler = meson.get_compiler('c')
python = import('python').find_installation(pure: false)
if not compiler.has_header('Python.h', dependencies: python.dependency(required: false))
  error('Building dejafind needs Python\'s C headers. On Debian or Ubuntu: apt install python3-dev')
endif

c_args = ['-D_GNU_SOURCE', '-Wshadow', '-Wvla']
# With -fipa-ra, GCC 12 leaves out vzeroupper in a vector kernel that calls a plain function of the same file. On Intel
# CPUs the next SSE instruction then stalls, which took as long as all else for each match.
c_args += compiler.get_supported_arguments('-fno-ipa-ra')
list_files = 'import glob, sys; print(*sorted(glob.glob(sys.argv[1], recursive=True)))'

# Every C file under native/ belongs to the one extension module.
sources = run_command(python, '-c', list_files, 'native/**/*.c', check: true).stdout().split()

extension = python.extension_module(
  '_native', sources,
  c_args: c_args,
  include_directories: 'native',
  dependencies: [dependency('threads'), compiler.find_library('dl', required: false)],
  limited_api: '3.11',
  subdir: 'dejafind',
  install: true,
)

bytecode = []
foreach package : run_command(python, '-c', list_files, 'src/dejafind/**/__init__.py', check: true).stdout().split()
  bytecode += package.replace('src/dejafind/', '').replace('__init__.py', '__pycache__')
endforeach

install_subdir(
  'src/dejafind',
  install_dir: python.get_install_dir(),
  exclude_directories: bytecode,
  exclude_files: ['_native.abi3.so'],
  install_tag: 'python-runtime',
)

# The command is a C program and the script that it runs. Not an entry point: the wrapper that pip writes for
# one imports `site` and `re`, which cost more than a warm search.
#
# Loading and starting the C library takes as long as a served search. So the program is linked statically if it can
# be, and on x86-64 it asks the server before the library starts, if that code proves to need nothing of it.
launcher_args = c_args
launcher_link_args = []
if get_option('b_sanitize') == 'none' and compiler.links('int main(void) { return 0; }', args: '-static')
  launcher_link_args += '-static'
  early = ['-DEARLY_ENTRY', '-ffreestanding', '-fno-stack-protector', '-fno-lto']
  early_code = '#include "entry.c"\n#include "server.c"\n#include "relay.c"\nvoid _start(void) {}'
  level = get_option('optimization') == 'plain' ? [] : ['-O' + get_option('optimization')]
  if host_machine.cpu_family() == 'x86_64' and not get_option('b_coverage') and compiler.links(
    early_code,
    args: c_args + early + level + ['-static', '-nostdlib'],
    include_directories: include_directories('launcher'),
    name: 'the early entry',
  )
    launcher_args += early
    launcher_link_args += '-Wl,--entry=early_entry'
  endif
endif
executable(
  'deja', run_command(python, '-c', list_files, 'launcher/*.c', check: true).stdout().split(),
  c_args: launcher_args,
  link_args: launcher_link_args,
  install: true,
)
install_data('launcher/dejafind', install_dir: get_option('bindir'), install_mode: 'rwxr-xr-x')

# Man pages and completions come from the flag tables. Importing those loads the extension, which cannot be done
# when cross-compiling or under a sanitizer, and is not worth the time in a debug build.
if not (meson.is_cross_build() or get_option('debug')) and get_option('b_sanitize') == 'none'
  make_pages = [python, '-I', files('build-aux/make_pages.py')]
  share = get_option('datadir') / 'share'  # in a wheel, datadir is the prefix
  pages = ['deja.bash', '_deja', 'deja.fish']
  places = [share / 'bash-completion/completions', share / 'zsh/site-functions', share / 'fish/vendor_completions.d']
  foreach page : run_command(make_pages, check: true).stdout().split()
    pages += page
    places += share / 'man/man1'
  endforeach
  custom_target(
    'pages',
    command: [make_pages, extension, '@OUTPUT@'],
    output: pages,
    build_always_stale: true,
    install: true,
    install_dir: places,
  )
endif
