#!/bin/sh
# Process 1 of a guest that was made with --guest. VCPIO_RUN comes from the kernel's command line.
# shellcheck source=src/source/guest/setup.sh
. /.vcpio/setup

setsid -c /bin/sh -c "${VCPIO_RUN:-command -v bash >/dev/null && exec bash || exec /bin/sh}"
echo "vcpio: exit status $?"
/bin/sync
# stty waits until that line has left. Powering off takes a moment, during which this must not end.
/bin/stty sane
echo o >/proc/sysrq-trigger && while :; do read -r _; done
