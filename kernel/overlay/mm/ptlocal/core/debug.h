/* SPDX-License-Identifier: GPL-2.0 */
/* The checker and the switches for tests. Include core.h, not this. */
#ifndef _MM_PTLOCAL_DEBUG_H
#define _MM_PTLOCAL_DEBUG_H

/**
 * struct ptlocal_tlb - what the checker knows of one CPU's TLB entries for an mm
 * @root: the root that filled them
 * @done: the mm's generation of the latest flush that the CPU has carried out
 * @due: that of the latest one that concerned it, and has returned
 */
struct ptlocal_tlb {
	pgd_t *root;
	u64 done;
	atomic64_t due;
};

/* What a test can ask of storms. Each includes the one before. */
enum ptlocal_storms {
	PTLOCAL_STORMS_HELD = 1,	/* they do not end for being calm or costly */
	PTLOCAL_STORMS_FORCED,		/* each page fault begins one, and has its range tracked */
};

#ifdef CONFIG_PTLOCAL_DEBUG

extern bool ptlocal_omitted[PTLOCAL_NR_OMISSIONS];
extern bool ptlocal_ever_omitted;
extern bool ptlocal_force_copy;
extern u8 ptlocal_storms;
extern atomic_long_t ptlocal_checked_entries;
extern atomic_long_t ptlocal_check_failures;

static inline bool ptlocal_omits(enum ptlocal_omission what)
{
	return READ_ONCE(ptlocal_omitted[what]);
}

static inline bool ptlocal_forces_copy(void)
{
	return READ_ONCE(ptlocal_force_copy);
}

static inline bool ptlocal_storms_are(enum ptlocal_storms what)
{
	return READ_ONCE(ptlocal_storms) >= what;
}

void ptlocal_delay_flush(void);
void ptlocal_delay_refill(void);
bool ptlocal_should_fail(enum ptlocal_site site);
bool ptlocal_debug_parameter(const char *name, const char *value);

void ptlocal_check_failed(const char *what);
void ptlocal_check_store(unsigned long old, unsigned long new);
void ptlocal_check_table(unsigned long *canon, struct ptdesc *copy);
void ptlocal_check_replica(struct ptlocal_replica *replica);
void ptlocal_check_trees(struct ptlocal *state);
void ptlocal_check_state(struct ptlocal *state);

#else

static inline bool ptlocal_omits(enum ptlocal_omission what) { return false; }
static inline bool ptlocal_forces_copy(void) { return false; }
static inline bool ptlocal_storms_are(enum ptlocal_storms what) { return false; }
static inline void ptlocal_delay_flush(void) { }
static inline void ptlocal_delay_refill(void) { }
static inline bool ptlocal_should_fail(enum ptlocal_site site) { return false; }
static inline bool ptlocal_debug_parameter(const char *name, const char *value) { return false; }

static inline void ptlocal_check_failed(const char *what) { }
static inline void ptlocal_check_store(unsigned long old, unsigned long new) { }
static inline void ptlocal_check_table(unsigned long *canon, struct ptdesc *copy) { }
static inline void ptlocal_check_replica(struct ptlocal_replica *replica) { }

#endif /* CONFIG_PTLOCAL_DEBUG */
#endif /* _MM_PTLOCAL_DEBUG_H */
