project(
  'pinvkit',
  'c', 'cython',
  version: '0.2.0',
  meson_version: '>=1.3',
  default_options: ['buildtype=release', 'b_ndebug=if-release', 'c_std=gnu11'],
)

py = import('python').find_installation(pure: false)
numpy_headers = run_command(py, '-c', 'import numpy; print(numpy.get_include())', check: true)

add_project_arguments(
  '--include-dir', meson.project_source_root() / 'src',
  '-X', 'language_level=3,cdivision=True,wraparound=False,auto_pickle=False',
  language: 'cython',
)
add_project_arguments(
  # Double-double sums need each operation rounded as written: no contraction, never -ffast-math.
  '-ffp-contract=off',
  '-fno-math-errno',
  '-Werror=uninitialized',
  '-Wno-maybe-uninitialized',
  '-Wno-unused-but-set-variable',
  '-I' + numpy_headers.stdout().strip(),
  '-DNPY_NO_DEPRECATED_API=NPY_2_0_API_VERSION',
  language: 'c',
)
# Matrix views are passed by value. Copied 16 bytes at a time just after they were written 8 at a
# time, they stall the processor, which cannot forward two stores to one load.
add_project_arguments(
  meson.get_compiler('c').get_supported_arguments(
    '-mtune-ctrl=^sse_unaligned_store_optimal', '-fno-tree-slp-vectorize',
  ),
  language: 'c',
)

core = 'src/pinvkit/_core'
modules = {
  'base': [
    'arena', 'blas', 'blas_threads',
    'blocks', 'cpu', 'estimate', 'matrix', 'packing', 'refine', 'source', 'symmetry', 'threads',
    'tuning',
  ],
  'factor': [
    'cholesky', 'compact_wy', 'givens', 'golub_reinsch', 'gram_schmidt', 'householder', 'jacobi',
    'leaves', 'pivoted_qr', 'rotation_log', 'triangular', 'tsqr',
    'bidiagonal', 'deflation', 'divide_conquer', 'secular', 'svd', 'tridiagonal',
    'complex_bidiagonal', 'complex_svd', 'definite', 'explicit', 'magnitudes', 'tiny_definite',
  ],
  'rows': ['moments', 'products', 'remote', 'residuals', 'sizes'],
  'rank': ['complete', 'dependencies', 'least_norm', 'reveal', 'rule', 'tableau'],
  'reduce': ['cholesky_qr', 'gram', 'orthogonal', 'symmetric', 'wide'],
  '.': ['plan'],
  'use': [
    'covariance', 'equations', 'evidence', 'inverse', 'ridge', 'solve', 'spaces',
    'symmetries', 'tiny',
  ],
  'levels': [
    'block_inverse', 'complement', 'design', 'fit', 'graph', 'groups', 'islands', 'null_basis',
    'one_hot', 'peeling', 'variances', 'views',
  ],
  'entry': [
    'arrays', 'chunks', 'descent', 'factorisations', 'scans', 'scores', 'solvers', 'tables',
    'levels', 'textbook',
    'echelon', 'indices', 'kept', 'stacks',
  ],
}
foreach folder, names : modules
  foreach name : names
    py.extension_module(
      name,
      core / folder / name + '.pyx',
      dependencies: dependency('threads'),
      subdir: 'pinvkit/_core' / folder,
      install: true,
    )
  endforeach
endforeach

# The vector loops are built once for each CPU level; base/cpu.pyx picks one at import.
levels = {'baseline': ['-DLANES=2']}
if host_machine.cpu_family() == 'x86_64'
  levels += {
    'avx2': ['-DLANES=4', '-mavx2', '-mfma'],
    'avx512': ['-DLANES=8', '-mavx512f', '-mfma'],
  }
endif
# These loops are vectorised by hand; the compiler's attempts on the short ones only slow them.
by_hand = meson.get_compiler('c').get_supported_arguments('-fno-tree-loop-vectorize')
foreach level, flags : levels
  py.extension_module(
    level,
    core / 'simd/level.pyx',
    cython_args: ['--module-name', 'pinvkit._core.simd.' + level],
    # Inlining turns the tile sizes into constants, which keeps the tiles in registers.
    c_args: flags + ['-DCYTHON_INLINE=inline __attribute__((always_inline))'] + by_hand,
    include_directories: core / 'simd',
    subdir: 'pinvkit/_core/simd',
    install: true,
  )
endforeach

install_subdir('src/pinvkit', install_dir: py.get_install_dir(), install_tag: 'python-runtime')
