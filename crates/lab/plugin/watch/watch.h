/* SPDX-License-Identifier: GPL-2.0 */
#ifndef WATCH_WATCH_H
#define WATCH_WATCH_H

#include "api.h"
#include "request.h"

#define LONGEST_INSTRUCTION	16

extern uint64_t symbols[NR_SYMBOLS];
/* Gets a line for each IPI and each CPU that is left out, unless it is negative. */
extern int log_fd;

void count(enum count what);

/* Returns the instruction's size. */
size_t read_instruction(const struct instruction *instruction, uint8_t bytes[LONGEST_INSTRUCTION]);

void watch_x86(struct block *block);
void watch_arm64(struct block *block);

#endif
