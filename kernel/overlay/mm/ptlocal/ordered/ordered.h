/* SPDX-License-Identifier: GPL-2.0 */
/* Ordered tables: those of large mappings lie in the order of their addresses. */
#ifndef _MM_PTLOCAL_ORDERED_H
#define _MM_PTLOCAL_ORDERED_H

#include "../core/core.h"

#ifdef CONFIG_PTLOCAL_ORDERED
void ptlocal_ordered_init(void);
void ptlocal_ordered_show_ranges(struct seq_file *m, struct mm_struct *mm);

void ptlocal_vm_set_ordered(struct ptlocal_vm *vm, bool ordered);
void ptlocal_vm_show_ranges(struct seq_file *m, struct ptlocal_vm *vm);
#else
static inline void ptlocal_ordered_init(void) { }
static inline void ptlocal_ordered_show_ranges(struct seq_file *m, struct mm_struct *mm) { }

static inline void ptlocal_vm_set_ordered(struct ptlocal_vm *vm, bool ordered) { }
static inline void ptlocal_vm_show_ranges(struct seq_file *m, struct ptlocal_vm *vm) { }
#endif

#endif /* _MM_PTLOCAL_ORDERED_H */
