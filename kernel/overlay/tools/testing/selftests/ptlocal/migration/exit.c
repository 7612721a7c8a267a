// SPDX-License-Identifier: GPL-2.0
/* A process goes while the worker moves its tables. Its files must go with it, not later. */
#include <sys/file.h>

#include "migration.h"

#define TABLES	1024
#define ROUNDS	4

static long migrate_away(void *unused)
{
	migrate_to(remote_node());
	return 0;
}

/* Only a mapping keeps the locked file open. */
static void lock_and_start_moving(void *fd)
{
	int own = reopen(*(int *)fd, O_RDWR);

	must(flock(own, LOCK_EX));
	region_file(PAGE_BYTES, MAP_SHARED, own);
	close(own);

	spread_create(TABLES);
	worker_post(worker_start(remote_node()), migrate_away, NULL);
	while (!counter(0, "tables_migrated"))
		;
}

ONCE(exit_closes_mapped_files)
{
	int fd = memfd_of_size(PAGE_BYTES);

	need_nodes(2);
	need_feature("migrate");
	for (int round = 0; round < ROUNDS; round++) {
		join(spawn(lock_and_start_moving, &fd));
		must(flock(fd, LOCK_EX | LOCK_NB));
		must(flock(fd, LOCK_UN));
	}
}

ONCE(exec_closes_mapped_files)
{
	int fd = memfd_of_size(PAGE_BYTES);

	need_nodes(2);
	need_feature("migrate");
	for (int round = 0; round < ROUNDS; round++) {
		pid_t child = spawn_executed(THIS_PROGRAM, lock_and_start_moving, &fd);

		must(flock(fd, LOCK_EX | LOCK_NB));
		must(flock(fd, LOCK_UN));
		dismiss(child);
	}
}
