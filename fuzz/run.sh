#!/bin/sh
# Fuzz the readers and `load` on a build with AddressSanitizer, UBSan and coverage.
#
#   fuzz/run.sh SECONDS [arff] [csv] [libsvm] [xml] [load]
#
# Needs Linux, clang and atheris. An input that fails is kept as build/fuzz/corpus/NAME-crash-*.
set -eu
cd "$(dirname "$0")/.."
python=${PYTHON:-python}
seconds=${1:?give the seconds for each target}
shift
[ $# -gt 0 ] || set -- arff csv libsvm xml load

OBJADAPT_BUILD=fuzz CC=clang LDSHARED="clang -shared" \
    "$python" setup.py --quiet build --build-lib build/fuzz/lib
runtime=$("$python" -c 'import atheris; print(atheris.path())')/asan_with_fuzzer.so

for target; do
    # Python's own allocator would hide overruns of small buffers.
    PYTHONPATH=build/fuzz/lib PYTHONMALLOC=malloc LD_PRELOAD=$runtime OPENBLAS_NUM_THREADS=1 \
        ASAN_OPTIONS=detect_leaks=0:allocator_may_return_null=1:malloc_context_size=2 \
        "$python" fuzz/run.py "$target" -max_total_time="$seconds" -print_final_stats=1
done
