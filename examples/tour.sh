#!/bin/sh
# Goes from nothing to a regression, its commit and its cause. It makes a git repository whose 16th
# commit is slow, and measures each of 24 commits. Everything is written to a new folder, by default tour/.
set -eu

if ! command -v perfscribe > /dev/null; then
    checkout=$(cd "$(dirname "$0")/.." && pwd)
    cargo build --release --locked --manifest-path "$checkout/Cargo.toml" --target-dir "$checkout/target"
    PATH="$checkout/target/release:$PATH"
fi

mkdir "${1:-tour}"
cd "${1:-tour}"
git init --quiet --initial-branch main

# The program times its own three steps. This rule makes them parts that explain the whole.
cat > perfscribe.toml <<'END'
[[metric]]
name = "wall_time.*"
part_of = "wall_time"
END
cat > compress.sh <<'END'
timed() {
    began=$(date +%s%N)
    sh -c "$2"
    echo "$1 took $((($(date +%s%N) - began) / 1000)) us"
}
timed write 'seq 500000 > numbers'
timed gzip 'gzip -1 --force numbers'
timed checksum 'sha256sum numbers.gz > /dev/null'
rm numbers.gz
END

for commit in $(seq 24); do
    subject="Commit $commit"
    if [ "$commit" = 16 ]; then
        sed -i 's/gzip -1/gzip -9/' compress.sh
        subject="Commit 16, with gzip -9"
    fi
    git add compress.sh perfscribe.toml
    git -c user.name=tour -c user.email= -c commit.gpgSign=false \
        commit --quiet --allow-empty --no-verify --message "$subject"
done

perfscribe history backfill --last 24 --max-rounds 4 --name compress \
    --metric 'wall_time.write:us=write took (\d+)' \
    --metric 'wall_time.gzip:us=gzip took (\d+)' \
    --metric 'wall_time.checksum:us=checksum took (\d+)' \
    -- sh compress.sh 2> runs.log || { tail runs.log >&2 && exit 1; }
perfscribe history changes perf-history --only wall_time
perfscribe report perf-history --only wall_time -o trends.html
