// SPDX-License-Identifier: GPL-2.0
/*
 * Runs a command under `ptlocal lab --icount`, and prints what the whole machine
 * spent meanwhile. x86 only.
 *   tally COMMAND...
 */
#include "lib.h"

#include <sys/wait.h>

#include "watch.h"

static long system_count(const char *key)
{
	FILE *file = fopen("/proc/vmstat", "r");
	char name[128];
	long value, found = 0;

	if (!file)
		err(1, "/proc/vmstat");
	while (!found && fscanf(file, "%127s %ld", name, &value) == 2)
		found = strcmp(name, key) ? found : value;
	fclose(file);
	return found;
}

static void report(const char *when)
{
	printf("%s_shootdowns %ld\n", when, count_interrupts(SHOOTDOWNS));
	printf("%s_full_flushes %ld\n", when, count_full_flushes());
	/* A miss in a CPU's own tree is an exception too, which Linux does not count. */
	printf("%s_faults %ld\n", when, system_count("pgfault") + system_count("ptlocal_refills"));
	printf("%s_fills %ld\n", when, system_count("ptlocal_fills"));
	printf("%s_refills %ld\n", when, system_count("ptlocal_refills"));
	printf("%s_hinting_faults %ld\n%s_", when, system_count("numa_hint_faults"), when);
	ask_lab("instructions");
	fflush(stdout);
}

int main(int argc, char **argv)
{
	long most = 0, pages;
	int status;
	pid_t child;

	if (argc < 2)
		errx(2, "usage: tally COMMAND...");
	restart_watch();
	report("before");
	child = start_command(argv + 1);
	while (!waitpid(child, &status, WNOHANG)) {
		pages = system_count("nr_page_table_pages");
		most = pages > most ? pages : most;
		usleep(50000);
	}
	report("after");
	print_watch();
	printf("table_kilobytes %zu\n", most * PAGE / 1024);
	return exit_status(status);
}
