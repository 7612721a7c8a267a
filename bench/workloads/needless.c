// SPDX-License-Identifier: GPL-2.0
/*
 * Runs a command under `ptlocal lab --shootdowns`, and prints what the lab saw of
 * the whole machine's shootdowns meanwhile.
 *   needless COMMAND...
 */
#include <sys/wait.h>

#include "lib.h"
#include "watch.h"

int main(int argc, char **argv)
{
	int status;

	if (argc < 2)
		errx(2, "usage: needless COMMAND...");
	if (!restart_watch())
		errx(1, "this needs `ptlocal lab --shootdowns`");
	if (waitpid(start_command(argv + 1), &status, 0) < 0)
		err(1, "waitpid");
	print_watch();
	return exit_status(status);
}
