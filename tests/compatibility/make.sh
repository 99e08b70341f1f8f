#!/bin/sh
# Fills a project with a store, through the installed digline. For a new format, copy the newest
# folder less its .digline, extend the suite, and run: sh tests/compatibility/make.sh FOLDER
# Then `git add -f` the store, whose own .gitignore leaves out the runs.
set -eu
store=$(cd "$1" && pwd)
work=$(mktemp -d)
cp -R "$store/." "$work" && cd "$work"
export DIGLINE_SUITE=suite.py

digline promote --run "$(digline run --meta branch=main)"
digline register --run latest --disposition accepted
worse=$(STAGE=worse digline run --meta branch=più-veloce)
digline register --run "$worse" --disposition rejected
digline rejudge --run "$worse" --judge-samples 2
# A journal records its host, so this names none that is real.
interrupted() {
    STAGE=interrupted python -c "
import socket, digline.cli
socket.gethostname = lambda: 'example'
assert digline.cli.main() == 130" run "$@"
}
interrupted --meta branch=main
interrupted --resume --keep-errors

find .digline -name '*.lock' -delete
cp -R .digline "$store"
rm -r "$work"
