// SPDX-License-Identifier: GPL-2.0
/*
 * Caps the unused pages that are set aside for a memory cgroup, which is not
 * charged for them. With its descendants, a cgroup gets a share of its own
 * limit, and the root a share of the machine.
 *
 * Faults charge through their CPU's stock, so that they seldom write a limit.
 *
 * Nothing here sleeps. A stock's lock nests inside any other but limits_lock.
 */
#include <linux/hashtable.h>
#include <linux/memcontrol.h>
#include <linux/slab.h>

#include "spare.h"

#define STOCK_PAGES	512
#define STOCK_LIFE	(HZ / 10)

struct ptlocal_spare_limit {
	struct mem_cgroup *memcg;
	struct ptlocal_spare_limit *parent;
	struct hlist_node hash;
	struct rcu_head rcu;
	atomic_long_t pages ____cacheline_aligned;
	refcount_t users;	/* sets, stocks and children; the root's is not kept */
};

/* Pages that are charged to a limit in advance. */
struct stock {
	spinlock_t lock;	/* guards the rest */
	struct ptlocal_spare_limit *limit;
	unsigned long pages;
};

unsigned int ptlocal_spare_max_percent __read_mostly = 25;

static struct ptlocal_spare_limit root_limit;
static DEFINE_HASHTABLE(limits, 8);
static DEFINE_SPINLOCK(limits_lock);
static DEFINE_PER_CPU(struct stock, stocks) = { .lock = __SPIN_LOCK_UNLOCKED(stocks.lock) };

static unsigned long cap_of(const struct ptlocal_spare_limit *limit)
{
	unsigned long most = totalram_pages();

#ifdef CONFIG_MEMCG
	if (limit->memcg) {
		most = min(most, READ_ONCE(limit->memcg->memory.max));
		most = min(most, READ_ONCE(limit->memcg->memory.high));
	}
#endif
	return most * READ_ONCE(ptlocal_spare_max_percent) / 100;
}

static bool try_get(struct ptlocal_spare_limit *limit)
{
	return limit == &root_limit || refcount_inc_not_zero(&limit->users);
}

static struct ptlocal_spare_limit *get_existing(struct mem_cgroup *memcg)
{
	struct ptlocal_spare_limit *limit;

	if (!memcg || mem_cgroup_is_root(memcg))
		return &root_limit;
	guard(rcu)();
	hash_for_each_possible_rcu(limits, limit, hash, (unsigned long)memcg) {
		if (limit->memcg == memcg && try_get(limit))
			return limit;
	}
	return NULL;
}

/* Returns a limit that nobody can find yet. */
static struct ptlocal_spare_limit *create(struct mem_cgroup *memcg)
{
	struct ptlocal_spare_limit *limit;

	if (ptlocal_should_fail(PTLOCAL_SITE_LIMIT))
		return NULL;
	limit = kzalloc_obj(*limit, GFP_NOWAIT | __GFP_NOWARN);
	if (!limit || !mem_cgroup_tryget(memcg)) {
		kfree(limit);
		return NULL;
	}
	limit->memcg = memcg;
	refcount_set(&limit->users, 1);
	return limit;
}

void ptlocal_spare_limit_put(struct ptlocal_spare_limit *limit)
{
	while (limit && limit != &root_limit && refcount_dec_and_test(&limit->users)) {
		struct ptlocal_spare_limit *parent = limit->parent;

		scoped_guard(spinlock, &limits_lock)
			hash_del_rcu(&limit->hash);
		mem_cgroup_put(limit->memcg);
		kfree_rcu(limit, rcu);
		limit = parent;
	}
}

/* Makes the limits that are missing from @memcg upwards. */
static struct ptlocal_spare_limit *get_or_create(struct mem_cgroup *memcg)
{
	struct ptlocal_spare_limit *first = NULL, **link = &first, *known, *limit;

	spin_lock(&limits_lock);
	for (; !(known = get_existing(memcg)); memcg = parent_mem_cgroup(memcg)) {
		*link = create(memcg);
		if (!*link)
			break;
		link = &(*link)->parent;
	}
	*link = known;
	for (limit = first; known && limit != known; limit = limit->parent)
		hash_add_rcu(limits, &limit->hash, (unsigned long)limit->memcg);
	spin_unlock(&limits_lock);

	if (known)
		return first;
	ptlocal_spare_limit_put(first);
	return NULL;
}

/* The limit of the cgroup that @mm is in now, or NULL for lack of memory. */
struct ptlocal_spare_limit *ptlocal_spare_limit_get(struct mm_struct *mm)
{
	struct mem_cgroup *memcg = get_mem_cgroup_from_mm(mm);
	struct ptlocal_spare_limit *limit = get_existing(memcg) ?: get_or_create(memcg);

	mem_cgroup_put(memcg);
	return limit;
}

/* False once @mm has left the cgroup of @limit. Under RCU. */
bool ptlocal_spare_limit_is_for(const struct ptlocal_spare_limit *limit, struct mm_struct *mm)
{
#ifdef CONFIG_MEMCG
	struct task_struct *owner = rcu_dereference(mm->owner);

	if (owner)
		return task_css(owner, memory_cgrp_id) == &(limit->memcg ?: root_mem_cgroup)->css;
#endif
	return true;
}

static void uncharge_below(struct ptlocal_spare_limit *limit,
			   const struct ptlocal_spare_limit *stop,
			   unsigned long pages)
{
	for (; limit != stop; limit = limit->parent)
		atomic_long_sub(pages, &limit->pages);
}

static bool charge_up_to(struct ptlocal_spare_limit *limit, unsigned long pages, int percent)
{
	struct ptlocal_spare_limit *level;

	for (level = limit; level; level = level->parent) {
		long old = atomic_long_read(&level->pages);

		/* Never above the cap, even briefly: that would cost others their pages. */
		do {
			if (old + pages > cap_of(level) * percent / 100) {
				uncharge_below(limit, level, pages);
				return false;
			}
		} while (!atomic_long_try_cmpxchg(&level->pages, &old, old + pages));
	}
	return true;
}

/* Returns false, having charged nothing, if that would exceed a cap. */
bool ptlocal_spare_limit_charge(struct ptlocal_spare_limit *limit, unsigned long pages)
{
	return charge_up_to(limit, pages, 100);
}

void ptlocal_spare_limit_uncharge(struct ptlocal_spare_limit *limit, unsigned long pages)
{
	uncharge_below(limit, NULL, pages);
}

static void empty_stock(struct stock *stock)
{
	ptlocal_spare_limit_uncharge(stock->limit, stock->pages);
	ptlocal_spare_limit_put(stock->limit);
	stock->limit = NULL;
	stock->pages = 0;
}

/* So that no stock keeps a cgroup alive, or outlasts a cap that was lowered. */
static void empty_stocks(struct work_struct *work)
{
	int cpu;

	for_each_possible_cpu(cpu) {
		struct stock *stock = per_cpu_ptr(&stocks, cpu);

		spin_lock(&stock->lock);
		empty_stock(stock);
		spin_unlock(&stock->lock);
	}
}

static DECLARE_DELAYED_WORK(stock_expiry, empty_stocks);

/* Under the stock's lock. Stocks are filled only below half of each cap. */
static bool charge_stock(struct stock *stock, struct ptlocal_spare_limit *limit,
			 unsigned long pages)
{
	if (likely(stock->limit == limit && stock->pages >= pages)) {
		stock->pages -= pages;
		return true;
	}
	empty_stock(stock);
	if (!charge_up_to(limit, pages + STOCK_PAGES, 50))
		return ptlocal_spare_limit_charge(limit, pages);

	try_get(limit);
	stock->limit = limit;
	stock->pages = STOCK_PAGES;
	if (!delayed_work_pending(&stock_expiry))
		queue_delayed_work(ptlocal_wq, &stock_expiry, STOCK_LIFE);
	return true;
}

/* As ptlocal_spare_limit_charge(), by way of this CPU's stock. */
bool ptlocal_spare_stock_charge(struct ptlocal_spare_limit *limit, unsigned long pages)
{
	struct stock *stock = raw_cpu_ptr(&stocks);
	bool charged;

	spin_lock(&stock->lock);
	charged = charge_stock(stock, limit, pages);
	spin_unlock(&stock->lock);
	return charged;
}

void ptlocal_spare_stock_uncharge(struct ptlocal_spare_limit *limit, unsigned long pages)
{
	struct stock *stock = raw_cpu_ptr(&stocks);

	spin_lock(&stock->lock);
	if (stock->limit != limit) {
		ptlocal_spare_limit_uncharge(limit, pages);
	} else if (stock->pages + pages > 2 * STOCK_PAGES) {
		ptlocal_spare_limit_uncharge(limit, stock->pages + pages - STOCK_PAGES);
		stock->pages = STOCK_PAGES;
	} else {
		stock->pages += pages;
	}
	spin_unlock(&stock->lock);
}

/* True once a limit has been lowered below what is set aside. */
bool ptlocal_spare_limit_exceeded(const struct ptlocal_spare_limit *limit)
{
	for (; limit; limit = limit->parent) {
		if (atomic_long_read(&limit->pages) > cap_of(limit))
			return true;
	}
	return false;
}
