#!/usr/bin/env bash
# Build the core for aarch64 Linux and test it under qemu. The arguments go to pytest.
set -euo pipefail
cd "$(dirname "$0")/.."
work=$PWD/build/platforms/arm
. platforms/common.sh
prefix=$work/python
sysroot=/usr/aarch64-linux-gnu

require qemu-aarch64:qemu-user aarch64-linux-gnu-gcc:gcc-aarch64-linux-gnu \
    $sysroot/include/stdio.h:libc6-dev-arm64-cross
install_host_tools
conda_python "$prefix" --platform linux-aarch64 --no-pyc
install_dependencies "$prefix/lib/python$PYTHON_VERSION/site-packages" aarch64-manylinux_2_28

CC=aarch64-linux-gnu-gcc LDSHARED="aarch64-linux-gnu-gcc -shared" \
    CFLAGS="-DNDEBUG -fwrapv -Wall" build_package -I "$prefix/include/python$PYTHON_VERSION"

# With -0, sys.executable is this script, so tests can start Python without binfmt_misc.
# qemu's default processor has SVE and pointer authentication, which are slow to emulate.
cat >"$prefix/bin/emulated" <<END
#!/bin/sh
exec qemu-aarch64 -cpu ${QEMU_CPU:-cortex-a72} -L $sysroot -0 "\$0" \\
    "$prefix/bin/python$PYTHON_VERSION" "\$@"
END
chmod +x "$prefix/bin/emulated"

precompile "$prefix/lib/python$PYTHON_VERSION" "$lib"

# PYTHONSAFEPATH keeps the checkout, whose core is native, off the path.
PYTHONPATH=$lib PYTHONSAFEPATH=1 exec "$prefix/bin/emulated" -m pytest "$@"
