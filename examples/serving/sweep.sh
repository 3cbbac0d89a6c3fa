#!/bin/sh
# Sweeps two toy servers over their load, and sets them side by side. It needs python3, and no GPU.
# Usage: sweep.sh [PORT]. It writes into ./serving.
set -eu
HERE=$(cd "$(dirname "$0")" && pwd)
PORT=${1:-8731}
export HERE PORT
mkdir -p serving
cd serving

sweep() {
    perfscribe run -o "$1" --environment "$1" --name load -L concurrency 1,4,16 \
        --server "python3 \"\$HERE/server.py\" $PORT $2" --ready 'python3 "$HERE/load.py" $PORT' \
        --within MEDIAN_INFERENCE_TIME=1000 \
        -- python3 "$HERE/load.py" "$PORT" {concurrency} {results}
}
sweep fast 1
sweep slow 2

perfscribe compare --by environment fast slow --only '*THROUGHPUT*'
perfscribe plot fast slow --x MEDIAN_INFERENCE_TIME --y TOTAL_OUTPUT_THROUGHPUT -o curve.svg
perfscribe report slow --base fast --environment fast -o report.html
