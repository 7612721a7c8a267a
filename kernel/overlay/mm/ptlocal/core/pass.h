/* SPDX-License-Identifier: GPL-2.0 */
/* Work on one process in the background. Include core.h, not this. */
#ifndef _MM_PTLOCAL_PASS_H
#define _MM_PTLOCAL_PASS_H

/**
 * struct ptlocal_pass - a function that a worker calls as a user of the mm
 * @state: the process
 * @fn: the function
 * @next: the process's other passes
 * @queued: it will start, at @due. Both change under ptlocal.pass_lock.
 * @due: in jiffies
 * @begun: how often it has started, under that lock
 * @ended: how often it has finished
 * @work: calls it
 */
struct ptlocal_pass {
	struct ptlocal *state;
	void (*fn)(struct ptlocal *state);
	struct ptlocal_pass *next;
	bool queued;
	unsigned long due;
	unsigned int begun;
	unsigned int ended;
	struct delayed_work work;
};

extern struct workqueue_struct *ptlocal_wq;

/* Without the lock this is only a guess, which saves asking. */
static inline bool ptlocal_pass_starts_within(const struct ptlocal_pass *pass, unsigned long delay)
{
	return READ_ONCE(pass->queued) && !time_before(jiffies + delay, READ_ONCE(pass->due));
}

void ptlocal_pass_init(struct ptlocal_pass *pass, struct ptlocal *state,
		       void (*fn)(struct ptlocal *state));
void ptlocal_pass_ask(struct ptlocal_pass *pass, unsigned long delay);
void ptlocal_pass_await(struct ptlocal_pass *pass);
void ptlocal_passes_end(struct ptlocal *state);
bool ptlocal_is_orphan(struct ptlocal *state);

#endif /* _MM_PTLOCAL_PASS_H */
