// SPDX-License-Identifier: GPL-2.0
/* Calls the functions that work on one process in the background. */
#include <linux/ptlocal_exit.h>
#include <linux/wait_bit.h>

#include "core.h"

/* A pass may wait for I/O that ends only when the leaving task has closed its files. */
#define EXIT_PATIENCE	(2 * HZ)

struct workqueue_struct *ptlocal_wq __ro_after_init;

/* Under ptlocal.pass_lock, which keeps each pass a user. */
static bool is_orphan(struct ptlocal *state)
{
	return state->left || atomic_read(&state->mm->mm_users) == state->nr_workers;
}

static bool begin_pass(struct ptlocal_pass *pass)
{
	struct ptlocal *state = pass->state;
	bool is_user;

	spin_lock(&state->pass_lock);
	WRITE_ONCE(pass->queued, false);
	pass->begun++;
	is_user = !is_orphan(state) && mmget_not_zero(state->mm);
	if (is_user)
		WRITE_ONCE(state->nr_workers, state->nr_workers + 1);
	spin_unlock(&state->pass_lock);
	return is_user;
}

static void make_pass(struct work_struct *work)
{
	struct ptlocal_pass *pass = container_of(to_delayed_work(work), struct ptlocal_pass, work);
	struct ptlocal *state = pass->state;

	if (begin_pass(pass)) {
		pass->fn(state);

		spin_lock(&state->pass_lock);
		/* ptlocal_exit() waits for this work, so it must be called elsewhere. */
		mmput_async(state->mm);
		WRITE_ONCE(state->nr_workers, state->nr_workers - 1);
		spin_unlock(&state->pass_lock);
	}
	/* The barrier orders both stores before the look for waiters. */
	smp_store_mb(pass->ended, pass->begun);
	wake_up_var(state);
}

/* While @state is being set up. */
void ptlocal_pass_init(struct ptlocal_pass *pass, struct ptlocal *state,
		       void (*fn)(struct ptlocal *state))
{
	pass->state = state;
	pass->fn = fn;
	pass->next = state->passes;
	state->passes = pass;
	INIT_DELAYED_WORK(&pass->work, make_pass);
}

/* Has @pass start within @delay. The caller is a user of the mm, or under RCU. */
void ptlocal_pass_ask(struct ptlocal_pass *pass, unsigned long delay)
{
	spin_lock(&pass->state->pass_lock);
	if (!ptlocal_pass_starts_within(pass, delay)) {
		WRITE_ONCE(pass->due, jiffies + delay);
		WRITE_ONCE(pass->queued, true);
		mod_delayed_work(ptlocal_wq, &pass->work, delay);
	}
	spin_unlock(&pass->state->pass_lock);
}

/* Has @pass start anew, and waits for its end unless killed. The caller is a user of the mm. */
void ptlocal_pass_await(struct ptlocal_pass *pass)
{
	unsigned int before;

	scoped_guard(spinlock, &pass->state->pass_lock)
		before = pass->begun;
	ptlocal_pass_ask(pass, 0);
	wait_var_event_killable(pass->state, (int)(READ_ONCE(pass->ended) - before) > 0);
}

void __ptlocal_mmput(struct mm_struct *mm)
{
	struct ptlocal *state = mm->ptlocal;

	/* The state is freed by RCU, so it outlasts this lock even if the other users go. */
	scoped_guard(spinlock, &state->pass_lock) {
		if (atomic_add_unless(&mm->mm_users, -1, state->nr_workers + 1))
			return;
		/* Passes that run end early, and no more begin. */
		state->left = true;
	}
	wait_var_event_timeout(state, !READ_ONCE(state->nr_workers), EXIT_PATIENCE);
	mmput(mm);
}

/* Waits for the passes of an mm that has no users. Asking for one does nothing from now on. */
void ptlocal_passes_end(struct ptlocal *state)
{
	struct ptlocal_pass *pass;

	for (pass = state->passes; pass; pass = pass->next)
		disable_delayed_work_sync(&pass->work);
}

/* The process is gone, and only passes keep its memory. */
bool ptlocal_is_orphan(struct ptlocal *state)
{
	bool orphan;

	spin_lock(&state->pass_lock);
	orphan = is_orphan(state);
	spin_unlock(&state->pass_lock);
	return orphan;
}
