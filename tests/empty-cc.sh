#!/bin/sh
# Stands in for a C compiler in `make check-macos`. It writes an empty object file, whatever the source is.
for argument; do
  case $argument in
    *.o) exec cc -x c -c /dev/null -o "${argument#-o}" ;;
  esac
done
# Any other call asks what kind of compiler this is.
exec cc "$@"
