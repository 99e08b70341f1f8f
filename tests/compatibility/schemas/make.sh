#!/bin/sh
# Makes the store of one schema, through the installed digline: sh make.sh 24
# Then `git add -f` its folder, whose own .gitignore leaves out the runs.
set -eu
here=$(cd "$(dirname "$0")" && pwd)
work=$(mktemp -d)
cp "$here/suite.py" "$here/prompt.txt" "$work" && cd "$work"
export DIGLINE_SUITE=suite.py SCHEMA="$1"

# A suite without a baseline follows the store's others.
mkdir -p .digline/acme/baselines
echo "{\"schema_version\": $SCHEMA}" >.digline/acme/baselines/seed.json

if [ "$SCHEMA" -ge 24 ]; then
    first=$(STAGE=before digline run)
    digline promote --run "$first" --with-answers --exclude retired --by example
else
    first=$(digline run)
    digline promote --run "$first" --with-answers
fi
digline run --changed
worse=$(STAGE=worse digline run)
digline promote --run "$worse" --replacing "$first" --case refund
digline register --run "$worse" --disposition rejected

export DIGLINE_SUITE=suite.py:private
digline promote --run "$(digline run --for-baseline)" --redacted
STAGE=worse digline run

rm .digline/acme/baselines/seed.json
find .digline -name '*.lock' -delete
mkdir "$here/$SCHEMA"
cp -R .digline "$here/$SCHEMA"
rm -r "$work"
