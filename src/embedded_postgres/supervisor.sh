# Runs Postgres until standard input closes, which the kernel guarantees however the gateway exits.
# Standard output arrives as the locked home directory, and standard error as the log.
bin=$1 home=$2 socket_dir=$3 port=$4 superuser=$5 database=$6

# Every process of the server inherits descriptor 9, and with it the lock.
exec 8<&0 9<&1 0</dev/null 1>&2

# Signals are for Postgres. This shell stays to clean up after it.
trap : INT TERM HUP

# SIGINT asks for a fast shutdown. It goes to this process group, so never to a reused process id,
# and is repeated in case it fell between two of the steps below.
{
  trap '' INT
  read -r _ <&8
  for _ in 1 2 3 4 5 6 7 8 9 10; do
    kill -s INT 0
    sleep 1
  done
} 9<&- &

# A cluster gets its real name only when it is complete.
create_cluster() {
  new=$home/unfinished
  rm -rf "$new" &&
    "$bin/initdb" -D "$new" -U "$superuser" --auth=trust --encoding=UTF8 --no-locale --no-sync >/dev/null &&
    printf '%s' "$SETTINGS" >>"$new/postgresql.conf" &&
    echo "CREATE DATABASE $database" | "$bin/postgres" --single -D "$new" -c exit_on_error=on postgres >/dev/null &&
    "$bin/initdb" -D "$new" --sync-only >/dev/null &&
    mv "$new" "$home/data"
}

{ [ -d "$home/data" ] || create_cluster; } &&
  "$bin/postgres" -D "$home/data" -p "$port" -k "$socket_dir" -c listen_addresses= -c unix_socket_permissions=0700 -c fsync=on
status=$?

trap '' INT TERM HUP
rm -rf "$socket_dir"
kill -s TERM 0
exit "$status"
