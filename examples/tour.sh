#!/bin/sh
# Goes from nothing to a trend page. It makes a git repository whose 16th commit is slow, measures
# each of 24 commits, and finds that one. Everything is written to a new folder, by default tour/.
set -eu

if ! command -v perfscribe > /dev/null; then
    checkout=$(cd "$(dirname "$0")/.." && pwd)
    cargo build --release --locked --manifest-path "$checkout/Cargo.toml" --target-dir "$checkout/target"
    PATH="$checkout/target/release:$PATH"
fi

mkdir "${1:-tour}"
cd "${1:-tour}"
git init --quiet --initial-branch main

for commit in $(seq 24); do
    level=$([ "$commit" -lt 16 ] && echo 1 || echo 9)
    echo "seq 500000 | gzip -$level > /dev/null" > compress.sh
    git add compress.sh
    git -c user.name=tour -c user.email= -c commit.gpgSign=false \
        commit --quiet --allow-empty --no-verify --message "Commit $commit, with gzip -$level"
done

perfscribe history backfill --last 24 --max-rounds 4 --name compress --gpus none -- sh compress.sh 2> runs.log ||
    { tail runs.log >&2 && exit 1; }
perfscribe history changes perf-history --only cpu_time
perfscribe report perf-history --only cpu_time -o trends.html
