#!/bin/sh
# Installs Debian's Chromium for the labelling page's tests, where that takes no password.
set -eu
if command -v chromium >/dev/null || command -v chromium-browser >/dev/null; then
    exit 0
fi
if [ "$(id -u)" = 0 ] && grep -qsx ID=debian /etc/os-release; then
    apt-get update -q
    DEBIAN_FRONTEND=noninteractive apt-get install -qy --no-install-recommends chromium fonts-dejavu-core
else
    echo "The labelling page's tests need Chromium. Run: sudo apt install chromium" >&2
fi
