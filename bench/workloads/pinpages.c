// SPDX-License-Identifier: GPL-2.0
/*
 * Pins the last fifth of every 2 MB of a process's largest mapping, so that those
 * pages cannot be moved. It returns once they are pinned, and they stay so.
 *
 * process_vm_writev() pins its target before it reads its source. The source is
 * missing from a userfaultfd that nobody serves, so nothing is ever written.
 */
#include <fcntl.h>
#include <linux/userfaultfd.h>
#include <pthread.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/uio.h>

#include "lib.h"

#define STRIDE	(2UL << 20)
#define PINNED	(400UL << 10)

static pid_t target;
static struct iovec source = { .iov_len = PINNED };

static void *pin_up_to(void *end)
{
	struct iovec range = { (char *)end - PINNED, PINNED };

	process_vm_writev(target, &source, 1, &range, 1, 0);
	err(1, "cannot pin pages of process %d", target);
}

static void find_largest(unsigned long *start, unsigned long *end)
{
	unsigned long from, to;
	char path[32], mode[5];
	FILE *maps;

	snprintf(path, sizeof(path), "/proc/%d/maps", target);
	maps = fopen(path, "r");
	if (!maps)
		err(1, "cannot read %s", path);
	while (fscanf(maps, "%lx-%lx %4s%*[^\n]", &from, &to, mode) == 3) {
		if (mode[1] == 'w' && to - from > *end - *start) {
			*start = from;
			*end = to;
		}
	}
	fclose(maps);
}

static void pin_all(void)
{
	struct uffdio_register missing = { .mode = UFFDIO_REGISTER_MODE_MISSING };
	struct uffdio_api api = { .api = UFFD_API };
	int faults = syscall(SYS_userfaultfd, 0);
	unsigned long start = 0, end = 0;
	struct uffd_msg fault;
	pthread_t thread;

	source.iov_base = mmap(NULL, PINNED, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS,
			       -1, 0);
	missing.range = (struct uffdio_range){ (unsigned long)source.iov_base, PINNED };
	if (ioctl(faults, UFFDIO_API, &api) || ioctl(faults, UFFDIO_REGISTER, &missing))
		err(1, "cannot set up a userfaultfd");

	find_largest(&start, &end);
	for (start += STRIDE; start <= end; start += STRIDE) {
		if (pthread_create(&thread, NULL, pin_up_to, (void *)start))
			errx(1, "cannot start a thread");
		if (read(faults, &fault, sizeof(fault)) < 0)
			err(1, "cannot wait for a thread");
	}
}

int main(int argc, char **argv)
{
	int done[2];
	char byte;

	if (argc != 2 || !strcmp(argv[1], "--help"))
		errx(2, "usage: pinpages PID");
	target = atoi(argv[1]);
	if (pipe(done))
		err(1, "cannot make a pipe");
	if (fork()) {
		close(done[1]);
		return read(done[0], &byte, 1) != 1;
	}
	pin_all();
	if (write(done[1], "", 1) == 1)
		pause();
	return 1;
}
