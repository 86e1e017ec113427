#!/usr/bin/env bash
# Build the core for 64-bit Windows with MinGW and test it under Wine. The arguments go to pytest.
set -euo pipefail
cd "$(dirname "$0")/.."
work=$PWD/build/platforms/windows
. platforms/common.sh
prefix=$work/python
mingw=x86_64-w64-mingw32-gcc

require wine:wine /usr/lib/wine/wine64:wine64 $mingw:gcc-mingw-w64-x86-64-win32
install_host_tools
conda_python "$prefix" --platform win-64 --no-pyc
# NumPy 1.26 is the last whose default integer on Windows has 32 bits. NUMPY=2 takes the newest.
numpy=${NUMPY:-1.26}
packages=$work/numpy-$numpy
pins=("numpy==$numpy.*")
[ "$numpy" != 1.26 ] || pins+=("pyarrow<23")  # the newest needs NumPy 2, and does not declare it
install_dependencies "$packages" x86_64-pc-windows-msvc "${pins[@]}"

# Python uses the Universal C Runtime, and Debian's MinGW would link the older msvcrt.dll.
$mingw -dumpspecs | sed 's/-lmsvcrt/-lucrt/' >"$work/ucrt.specs"
CC=$mingw LDSHARED="$mingw -shared -static-libgcc -specs=$work/ucrt.specs" \
    CFLAGS="-DNDEBUG -fwrapv -Wall -D_UCRT -DMS_WIN64" \
    build_package -I "$prefix/include" -L "$prefix/libs" -l python3
for module in "$lib"/objadapt/_core/*/*.abi3.so; do
    mv "$module" "${module%.abi3.so}.pyd"
done
precompile "$prefix/Lib" "$packages" "$lib"

# Wine's own C runtime lacks functions that NumPy calls, so load Microsoft's, from the prefix.
export WINEPREFIX=$work/wine WINEDEBUG=-all WINEDLLOVERRIDES="ucrtbase=n,b;mscoree,mshtml="
[ -d "$WINEPREFIX" ] || wine winecfg -v win10
$mingw -shared -o "$prefix/bcryptprimitives.dll" platforms/bcryptprimitives.c

# PYTHONSAFEPATH keeps the checkout, whose core is native, off the path.
export WINEPATH="Z:$prefix/Library/bin" PYTHONPATH="Z:$lib;Z:$packages" PYTHONSAFEPATH=1
# Python under Wine fails to start unless its standard streams are pipes or a terminal.
true | wine "$prefix/python.exe" -m pytest "$@" 2>&1 | cat
