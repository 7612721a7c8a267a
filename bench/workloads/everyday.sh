#!/bin/sh
# One of Debian's programs as people run it: nothing is pinned, and THP, NUMA balancing and MGLRU are on.
#   everyday tally PROGRAM      what a fixed amount of work costs the machine; needs --icount
#   everyday pressed PROGRAM    the same with memory full of page cache, and swap; needs two disks
#   everyday look PROGRAM       where its tables are; needs --locality
#   everyday record PROGRAM     saves its accesses; needs --record
# Each start_PROGRAM sets $work, a command that fails if an answer is wrong, and $name, the process to look at.
# shellcheck disable=SC2317 # the functions are called by name
set -eu
# shellcheck source=bench/workloads/serving.sh
. "${0%/*}/serving"
PATH=$PATH:$(printf '%s:' /usr/lib/postgresql/*/bin /usr/lib/go-*/bin)
export LC_ALL=C
cd "$scratch"
chmod a+rwx .
sources=$(realpath /usr/lib/go-*/src | tail -n 1)

start_h2() {
	need java
	cat >script.sql <<-EOF
		create table t as select x id, mod(x * 7919, 10007) k, repeat('x', 40) || x v from system_range(1, 30000);
		create index on t(k);
		select count(distinct v) from t where k >= 0;
	EOF
	name=java work="java -XX:+Use$1 -Xmx256m -cp /usr/share/java/h2.jar org.h2.tools.RunScript \
		-url jdbc:h2:mem: -script script.sql -showResults | grep -qx -- '--> 30000'"
}
start_g1() { start_h2 G1GC; }
start_zgc() { start_h2 ZGC; }

start_gofmt() {
	need gofmt
	cp -rL "$sources/net" .
	name=gofmt work='gofmt -l net'
}

start_xz() {
	tar -chf - -C "$sources" runtime | head -c 12M >input
	name=xz work='xz -1 -T8 --block-size=1M <input >output'
}

start_rocksdb() {
	need db_bench
	name=db_bench work='db_bench --db=db --benchmarks=fillrandom,readrandom --threads=4 --num=15000 --write_buffer_size=2097152 --seed=1'
}

start_mariadb() {
	need mariadbd mariadb-slap
	mkdir data
	mariadbd --no-defaults --user=root --datadir="$PWD/data" --socket="$PWD/socket" --skip-networking --skip-grant-tables \
		--innodb-log-file-size=16M 2>errors &
	server=$!
	await mariadb --socket=socket -e 'select 1'
	name=mariadbd work='mariadb-slap --socket=socket --concurrency=8 --auto-generate-sql --auto-generate-sql-add-autoincrement \
		--auto-generate-sql-execute-number=600'
}

start_postgres() {
	need pgbench
	nobody='setpriv --reuid 65534 --regid 65534 --clear-groups'
	export PGHOST="$PWD" PGUSER=nobody PGDATABASE=postgres
	$nobody initdb --no-sync -A trust -D data >/dev/null
	$nobody postgres -D data -k "$PWD" -c listen_addresses= -c fsync=off 2>errors &
	server=$!
	await pg_isready
	pgbench -i -q -s 1 -I dtGp 2>/dev/null
	name='postgres:.*\[local\]' work='pgbench -n -c 8 -j 2 -t 150 --random-seed=1'
}

# Exactly one snapshot is taken under load. With a save point, their number would depend on the clock.
start_redis() {
	serve_redis '' 100000 600
	name=redis-server work='redis-cli -s socket bgsave && redis-benchmark -s socket -q -t set,get -r 100000 -d 600 -n 20000 &&
		while redis-cli -s socket info persistence | grep -q rdb_bgsave_in_progress:1; do sleep 0.1; done'
}

# Not memcaslap, which may never end when it is given a number of requests.
start_cache() {
	start_memcached
	name=memcached work='memcslap --servers=127.0.0.1:11211 --test=get --concurrency=8 --execute-number=2000 |
		grep -q "Time to get *16000 keys"'
}

start_web() {
	need ab
	start_apache
	name=apache2 work='ab -q -c 32 -n 4000 http://127.0.0.1:8080/page.html | grep -q "^Failed requests: *0"'
}

# One rank, as several would spin while they wait for each other.
start_hpcc() {
	need hpcc
	sed "s/^1000 *Ns/${1:-500} Ns/; s/^2\( *[PQ]s\)/1\1/" /usr/share/doc/hpcc/examples/_hpccinf.txt >hpccinf.txt
	name=hpcc work='mpirun --allow-run-as-root --bind-to none --mca plm isolated -np 1 hpcc && grep -qx Success=1 hpccoutf.txt'
}

# It is the first of hpcc's tests.
start_randomaccess() {
	start_hpcc 3000
	delay=10
}

start_liblinear() {
	need liblinear-train
	awk 'BEGIN { for (i = 0; i < 4000; i++) { printf "%d", i % 2; for (j = 0; j < 30; j++) printf " %d:1", j * 100000 + 1 + rand() * 99999; print "" } }' >data
	name=liblinear-train work='liblinear-train -q -s 0 -e 1e-12 data /dev/null'
}

# The holder of a disk keeps its pages cached.
press() {
	mkswap -q /dev/vda
	swapon /dev/vda
	exec 9</dev/vdb
	for cpu in 0 $((cpus - 1)); do
		taskset -c "$cpu" dd bs=1M count=600 of=/dev/null status=none <&9
	done
}

# Has the lab look at the newest process of that name, once the work is under way.
catch() {
	locality record
	sh -c "while $work; do :; done" >/dev/null 2>&1 &
	server="$server $!"
	until sleep "$delay" && pid=$(pgrep -nf "^[^ ]*$name") && kill -STOP "$pid" && "$@" "$pid"; do
		kill -0 $! || die "the work has failed"
		kill -CONT "$pid" || :
		delay=1
	done
	kill -KILL "$pid"
}

case $#:${1:-} in
2:tally | 2:pressed | 2:look | 2:record) ;;
*) die "usage: everyday tally|pressed|look|record PROGRAM" ;;
esac
command -v "start_$2" >/dev/null || die "there is no program '$2'"
hostname lab
echo always >/sys/kernel/mm/transparent_hugepage/enabled
echo 1 >/proc/sys/kernel/numa_balancing
echo y >/sys/kernel/mm/lru_gen/enabled
delay=5
"start_$2"
[ "$1" != pressed ] || press
case $1 in
look) catch locality measure ;;
record) catch snapshot ;;
*) tally sh -c "{ $work; } >output.txt 2>&1" || die "the work has failed: $(head -c 2000 output.txt)" ;;
esac
