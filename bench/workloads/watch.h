/* SPDX-License-Identifier: GPL-2.0 */
/* The counts of `ptlocal lab --shootdowns`. Without that flag these do nothing. */
#ifndef WORKLOADS_WATCH_H
#define WORKLOADS_WATCH_H

#include <stdbool.h>

/*
 * Sets the counts to 0, and returns whether the lab keeps them. It knows nothing
 * of the pages that were touched before the first call.
 */
bool restart_watch(void);
void print_watch(void);

#endif
