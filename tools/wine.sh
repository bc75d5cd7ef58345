# shellcheck shell=bash
# For scripts that build for Windows with MinGW, and run the result under Wine in a prefix of their own.
windows_target=x86_64-pc-windows-gnu
export WINEPREFIX=${CARGO_TARGET_DIR:-$PWD/target}/wine WINEDEBUG=-all WINEDLLOVERRIDES='mscoree,mshtml='

rustup target add $windows_target
mkdir -p "$WINEPREFIX"
[[ -d $WINEPREFIX/drive_c ]] || wineboot --init
# Rust's standard library takes its random numbers from a library that older releases of Wine lack.
if [[ ! -e $WINEPREFIX/drive_c/windows/system32/bcryptprimitives.dll ]]; then
    x86_64-w64-mingw32-gcc -shared -x c - -ladvapi32 -o "$WINEPREFIX/drive_c/windows/system32/bcryptprimitives.dll" <<'C'
#include <windows.h>
#include <ntsecapi.h>
__declspec(dllexport) BOOL WINAPI ProcessPrng(PBYTE bytes, SIZE_T len) { return RtlGenRandom(bytes, len); }
C
fi
