// SPDX-License-Identifier: GPL-2.0-only
/*
 * Checks that a client's allocation leaves enough memory for the rest of the system.
 *
 * An allocation that merely avoids the OOM killer still takes the last free page, and the
 * next page fault of any process then invokes it.
 */
#include <linux/memcontrol.h>
#include <linux/mm.h>

#include "memory.h"

/* Usage up to this size is not checked, so that a client can always make progress. */
#define UNCHECKED_BYTES SZ_1M
/* Beyond that, the check is made whenever the total passes a multiple of this power of two. */
#define CHECK_INTERVAL SZ_64K

#define HEADROOM_PER_USED_PAGE 8
#define HEADROOM_MAX_DIVISOR 4

/*
 * The pages that must stay available under @limit_pages. It grows with @used_pages,
 * so that when memory is short the largest clients fail first.
 */
static unsigned long get_headroom(unsigned long used_pages, unsigned long limit_pages)
{
	return min(used_pages * HEADROOM_PER_USED_PAGE, limit_pages / HEADROOM_MAX_DIVISOR);
}

#ifdef CONFIG_MEMCG
/* memcg_page_state() is not exported, so this reads the sizes of the LRU lists. */
static unsigned long count_file_pages(struct lruvec *lruvec)
{
	long list_pages = 0, generation_pages = 0;

	for (int zone = 0; zone < MAX_NR_ZONES; zone++) {
		list_pages += mem_cgroup_get_zone_lru_size(lruvec, LRU_INACTIVE_FILE, zone) +
			      mem_cgroup_get_zone_lru_size(lruvec, LRU_ACTIVE_FILE, zone);
#ifdef CONFIG_LRU_GEN
		for (int gen = 0; gen < MAX_NR_GENS; gen++)
			generation_pages +=
				READ_ONCE(lruvec->lrugen.nr_pages[gen][LRU_GEN_FILE][zone]);
#endif
	}
	return max3(list_pages, generation_pages, 0L);
}

/* Whether @memcg and its descendants have at least @min_pages of page cache to reclaim. */
static bool has_page_cache(struct mem_cgroup *memcg, unsigned long min_pages)
{
	struct cgroup_subsys_state *css;
	unsigned long pages = 0;
	int node;

	guard(rcu)();
	css_for_each_descendant_pre(css, &memcg->css) {
		struct mem_cgroup *descendant = mem_cgroup_from_css(css);

		for_each_node_state(node, N_MEMORY)
			pages += count_file_pages(&descendant->nodeinfo[node]->lruvec);
		if (pages >= min_pages)
			return true;
	}
	return false;
}

static bool memcg_has_headroom(struct mem_cgroup *memcg, unsigned long used_pages,
			       unsigned long new_pages)
{
	unsigned long limit = min(READ_ONCE(memcg->memory.max), READ_ONCE(memcg->memory.high));
	unsigned long required =
		page_counter_read(&memcg->memory) + new_pages + get_headroom(used_pages, limit);

	return required <= limit || has_page_cache(memcg, required - limit);
}

static bool cgroups_have_headroom(unsigned long used_pages, unsigned long new_pages)
{
	struct mem_cgroup *own = get_mem_cgroup_from_mm(current->mm), *memcg = own;

	while (memcg && memcg_has_headroom(memcg, used_pages, new_pages))
		memcg = parent_mem_cgroup(memcg);
	mem_cgroup_put(own);
	return !memcg;
}
#else
static bool cgroups_have_headroom(unsigned long used_pages, unsigned long new_pages)
{
	return true;
}
#endif

/* Whether the calling client may allocate @size bytes on top of its @used_bytes. */
bool kjob_may_allocate(size_t used_bytes, size_t size)
{
	size_t total_bytes = used_bytes + size;
	unsigned long used_pages = PFN_UP(total_bytes), new_pages = PFN_UP(size);

	if (total_bytes <= UNCHECKED_BYTES || (total_bytes ^ used_bytes) < CHECK_INTERVAL)
		return true;
	return si_mem_available() >= new_pages + get_headroom(used_pages, totalram_pages()) &&
	       cgroups_have_headroom(used_pages, new_pages);
}
