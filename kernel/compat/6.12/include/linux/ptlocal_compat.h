/* SPDX-License-Identifier: GPL-2.0 */
/* What ptlocal needs outside mm/ptlocal under a name that differs between versions. */
#ifndef _LINUX_PTLOCAL_COMPAT_H
#define _LINUX_PTLOCAL_COMPAT_H

#include <linux/mm.h>

#define ptlocal_unbound_wq	system_unbound_wq

static inline bool ptlocal_vma_is_cow(struct vm_area_struct *vma)
{
	return is_cow_mapping(vma->vm_flags);
}

#endif /* _LINUX_PTLOCAL_COMPAT_H */
