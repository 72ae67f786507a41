// SPDX-License-Identifier: MIT
/* Takes a snapshot each interval, and handles key presses and terminal resizes in between. */
#include <curses.h>
#include <sys/param.h>
#include <unistd.h>

#include "../output/stats.h"
#include "../output/top_screen.h"
#include "commands.h"

#define MIN_INTERVAL_NS (100 * NSEC_PER_MSEC)
#define MAX_INTERVAL_NS (3600 * NSEC_PER_SEC)

static bool is_busy(const struct pool_interval *pool)
{
	const struct kjob_pool_stats *now = &pool->now->stats, *before = &pool->before->stats;

	return now->accepted != count_ended_jobs(before) || now->rejected != before->rejected;
}

/* Sorts busy pools first, and then by age, so that the order of the rows is stable. */
static int compare_intervals(const void *first, const void *second)
{
	const struct pool_interval *a = first, *b = second;

	return is_busy(b) - is_busy(a) ?: (a->now > b->now) - (a->now < b->now);
}

static void compute_intervals(struct top *top)
{
	static const struct pool_snapshot empty_snapshot;

	free(top->intervals);
	top->intervals = xcalloc(top->now.nr_pools, sizeof(*top->intervals));
	for (size_t i = 0; i < top->now.nr_pools; i++) {
		const struct pool_snapshot *pool = &top->now.pools[i];
		const struct pool_snapshot *before =
			find_pool_snapshot(&top->before, pool->params.id);

		top->intervals[i] = (struct pool_interval){
			.now = pool,
			.before = before ?: &empty_snapshot,
			.interval_ns = top->now.time_ns - top->before.time_ns,
		};
	}
	qsort(top->intervals, top->now.nr_pools, sizeof(*top->intervals), compare_intervals);
}

/* Selects the pool @selected_id if it still exists. Otherwise the same row stays selected. */
static void update_snapshots(struct top *top, uint64_t selected_id)
{
	free_snapshot(&top->before);
	top->before = top->now;
	top->now = take_snapshot(NULL);
	compute_intervals(top);

	top->selected = MIN(top->selected, MAX(top->now.nr_pools, 1) - 1);
	for (size_t i = 0; i < top->now.nr_pools; i++) {
		if (top->intervals[i].now->params.id == selected_id)
			top->selected = i;
	}
}

/* Returns the id of the newly selected pool, or zero if there is no pool. */
static uint64_t move_selection(struct top *top, bool down)
{
	if (down && top->selected + 1 < top->now.nr_pools)
		top->selected++;
	else if (!down && top->selected)
		top->selected--;
	return top->now.nr_pools ? top->intervals[top->selected].now->params.id : 0;
}

/* Returns the key, ERR at @deadline_ns, or KEY_RESIZE after a terminal resize. */
static int read_key(uint64_t deadline_ns)
{
	uint64_t now = get_time_ns();

	timeout(deadline_ns > now ? howmany(deadline_ns - now, NSEC_PER_MSEC) : 0);
	return getch();
}

static void run_event_loop(struct top *top, uint64_t interval_ns)
{
	uint64_t selected_id = 0;

	update_snapshots(top, selected_id);
	/* After a hangup, getch() always returns ERR immediately, and this loop would spin. */
	while (isatty(STDIN_FILENO)) {
		uint64_t deadline_ns = top->now.time_ns + interval_ns;
		int key;

		draw_top(top);
		key = read_key(deadline_ns);
		if (key == 'q')
			return;
		if (key == KEY_DOWN || key == 'j' || key == KEY_UP || key == 'k')
			selected_id = move_selection(top, key == KEY_DOWN || key == 'j');
		if (get_time_ns() >= deadline_ns)
			update_snapshots(top, selected_id);
	}
}

static void close_screen(void)
{
	endwin();
}

/* Curses itself restores the terminal on Ctrl-C, Ctrl-Z and SIGTERM. */
static void open_screen(void)
{
	if (!newterm(NULL, stdout, stdin) || !tigetstr("cup"))
		die(EXIT_USAGE, "top cannot draw on a terminal with TERM=%s", getenv("TERM") ?: "");
	atexit(close_screen);
	cbreak();
	noecho();
	keypad(stdscr, true);
	curs_set(0);
}

static void set_interval(void *interval_ns, struct value value)
{
	*(uint64_t *)interval_ns = parse_duration(value, MIN_INTERVAL_NS, MAX_INTERVAL_NS);
}

int cmd_top(struct syntax syntax, struct words words)
{
	static const struct option_def definitions[] = {
		{ "--interval", "DURATION", "time between updates (default: 1s)", set_interval }, {}
	};
	uint64_t interval_ns = NSEC_PER_SEC;
	const struct option_group groups[] = { { "Top options:", definitions, &interval_ns }, {} };
	struct top top = {};

	syntax.groups = groups;
	expect_no_arguments(parse_options(&syntax, words));
	if (!isatty(STDIN_FILENO) || !isatty(STDOUT_FILENO))
		die(EXIT_USAGE, "top needs a terminal: use 'kjobctl stat' for files and pipes");

	/* Rates need two snapshots. Take the first before curses starts, so errors are visible. */
	top.now = take_snapshot(NULL);
	open_screen();
	napms(MIN_INTERVAL_NS / NSEC_PER_MSEC);
	run_event_loop(&top, interval_ns);

	free(top.intervals);
	free_snapshot(&top.now);
	free_snapshot(&top.before);
	return EXIT_SUCCESS;
}
