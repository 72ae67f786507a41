// SPDX-License-Identifier: MIT
#include <curses.h>
#include <math.h>
#include <string.h>
#include <sys/param.h>

#include "../pool.h"
#include "stats.h"
#include "top_screen.h"

/* Truncates the text at the edge of the screen, where curses would wrap it. */
static __printf(3, 4) void draw_text(int y, int x, const char *format, ...)
{
	va_list args;
	char *text;

	va_start(args, format);
	text = xvasprintf(format, args);
	va_end(args);
	if (y < LINES && x < COLS)
		mvaddnstr(y, x, text, COLS - x);
	free(text);
}

/* Formats @count in at most five characters, as in "12.3k". */
static struct short_text format_count(uint64_t count)
{
	struct short_text result;
	double scaled = count;
	const char *unit = "kMGTPE";

	if (count < 10000) {
		snprintf(result.text, sizeof(result.text), "%u", (unsigned int)count);
		return result;
	}
	while ((scaled /= 1000) >= 999.5)
		unit++;
	snprintf(result.text, sizeof(result.text), "%.3g%c", scaled, *unit);
	return result;
}

/* Formats a counter's increase per second. */
static struct short_text format_rate(uint64_t now, uint64_t before, uint64_t interval_ns)
{
	double rate = now > before ? (double)(now - before) * NSEC_PER_SEC / interval_ns : 0;
	struct short_text result;

	if (!rate || rate >= 10)
		return format_count(llround(rate));
	snprintf(result.text, sizeof(result.text), "%.1f", rate);
	return result;
}

/* The lower part of the screen: the selected pool's latencies, and a bar for each CPU's queue. */

/* Row offsets from the top of the lower part. */
enum {
	TITLE_ROW,
	BLOCKED_ROW,
	LATENCY_ROW = 3,
	CPU_ROW = 7
};

#define LABEL_WIDTH 11
#define TIME_WIDTH 8
#define TIMES_WIDTH (LABEL_WIDTH + NR_PERCENTILES * TIME_WIDTH)
/* The width of the text around a bar: "1234 [" and "] 12.3k". */
#define BAR_FRAME_WIDTH 13
#define RATES_WIDTH 24
#define MIN_BAR_WIDTH (BAR_FRAME_WIDTH + 6)

static void draw_title(const struct pool_interval *pool, int y)
{
	const struct kjob_pool_params *params = &pool->now->params;
	const struct kjob_pool_stats *stats = &pool->now->stats;

	attrset(A_BOLD);
	draw_text(y + TITLE_ROW, 0, "%s: %s, capacity %u, %s", params->name,
		  get_pool_state_name(stats->state), get_pool_capacity(params),
		  get_pool_policy_name(params));
	attrset(A_NORMAL);
	draw_text(y + BLOCKED_ROW, 0,
		  "workers %u of %u (peak %u, blocked %u)  blocked submitters %u  stalls %llu",
		  stats->workers, params->max_workers, stats->peak_workers, stats->blocked_workers,
		  stats->blocked_submitters, stats->stalls);
}

static void draw_times(int y, int x, const char *title, const struct kjob_latency *now,
		       const struct kjob_latency *before)
{
	if (x + TIMES_WIDTH > COLS)
		return;
	attrset(A_REVERSE);
	draw_text(y, x, "%-*s", TIMES_WIDTH, title);
	for (int i = 0; i < NR_PERCENTILES; i++)
		draw_text(y, x + LABEL_WIDTH + (i + 1) * TIME_WIDTH - 3, "P%u", percentiles[i]);
	attrset(A_NORMAL);

	for (const struct stat_field *field = latency_fields; field->name; field++) {
		struct kjob_histogram histogram = histogram_subtract(
			get_stat_histogram(now, field), get_stat_histogram(before, field));

		draw_text(++y, x, "%s", field->name);
		for (int i = 0; i < NR_PERCENTILES; i++) {
			draw_text(y, x + LABEL_WIDTH + i * TIME_WIDTH, "%*s", TIME_WIDTH,
				  format_percentile(&histogram, percentiles[i]).text);
		}
	}
}

/* A CPU outside the pool's mask has no queue, but may still run jobs inline. */
static bool is_cpu_in_use(const struct kjob_cpu_stats *cpu)
{
	return cpu->has_queue || cpu->queued || cpu->running;
}

static int count_bars(const struct pool_snapshot *pool)
{
	int count = 0;

	for (unsigned int i = 0; i < pool->nr_cpus; i++)
		count += is_cpu_in_use(&pool->cpus[i]);
	return count;
}

static int compare_queue_lengths(const void *first, const void *second)
{
	const struct kjob_cpu_stats *const *a = first, *const *b = second;

	return (int)((*b)->queued - (*a)->queued) ?: (*a > *b) - (*a < *b);
}

/*
 * Returns the CPUs in use, sorted by number or, if there are more than @max_count, by queue
 * length. The caller frees the array.
 */
static const struct kjob_cpu_stats **list_bars(const struct pool_snapshot *pool, int max_count,
					       uint32_t *max_queued)
{
	const struct kjob_cpu_stats **cpus = xcalloc(pool->nr_cpus, sizeof(*cpus));
	int count = 0;

	*max_queued = 0;
	for (unsigned int i = 0; i < pool->nr_cpus; i++) {
		if (is_cpu_in_use(&pool->cpus[i]))
			cpus[count++] = &pool->cpus[i];
		*max_queued = MAX(*max_queued, pool->cpus[i].queued);
	}
	if (count > max_count)
		qsort(cpus, count, sizeof(*cpus), compare_queue_lengths);
	return cpus;
}

/* Each '#' is one job, unless @max_queued exceeds @width and the bar is scaled. */
static void draw_bar(int y, int x, int width, const struct kjob_cpu_stats *cpu, uint32_t max_queued)
{
	uint64_t scale = MAX(max_queued, (uint32_t)width);

	draw_text(y, x, "%4u [%*s] %5s", cpu->cpu, width, "", format_count(cpu->queued).text);
	mvhline(y, x + 6, '#', howmany((uint64_t)cpu->queued * width, scale));
}

static void draw_cpu_rates(int y, int x, const struct pool_interval *pool, unsigned int index)
{
	const struct kjob_cpu_stats *now = &pool->now->cpus[index];
	/* A CPU added during the interval shifts the entries, so show a rate of zero. */
	const struct kjob_cpu_stats *before =
		pool->before->nr_cpus == pool->now->nr_cpus ? &pool->before->cpus[index] : now;

	draw_text(y, x, "%6s%9s%9s", format_count(now->running).text,
		  format_rate(now->ended, before->ended, pool->interval_ns).text,
		  format_rate(now->stolen, before->stolen, pool->interval_ns).text);
}

/* @visible_count of @count bars are drawn, each @width columns wide. */
struct bar_layout {
	int count;
	int visible_count;
	int bars_per_row;
	int width;
	bool has_rates;
};

/* With more CPUs than @rows, each row has several bars and the rates are omitted. */
static struct bar_layout lay_out_bars(int count, int rows)
{
	struct bar_layout bars = { .count = count };

	if (!count || rows < 1 || COLS < MIN_BAR_WIDTH)
		return bars;
	bars.bars_per_row = MIN(howmany(count, rows), COLS / MIN_BAR_WIDTH);
	bars.visible_count = MIN(count, rows * bars.bars_per_row);
	bars.has_rates = bars.bars_per_row == 1 && COLS >= MIN_BAR_WIDTH + RATES_WIDTH;
	bars.width = bars.has_rates ? COLS - RATES_WIDTH : COLS / bars.bars_per_row;
	return bars;
}

static void draw_bar_headings(int y, const struct bar_layout *bars)
{
	attrset(A_REVERSE);
	if (bars->visible_count < bars->count) {
		draw_text(y, 0, " CPU: the %d longest of %d queues", bars->visible_count,
			  bars->count);
	} else {
		for (int i = 0; i < bars->bars_per_row; i++)
			draw_text(y, i * bars->width, " CPU%*s", bars->width - 4, "QUEUE");
	}
	if (bars->has_rates)
		draw_text(y, bars->width, "%6s%9s%9s", "RUN", "END/s", "STEAL/s");
	attrset(A_NORMAL);
}

static void draw_cpus(const struct pool_interval *pool, int y)
{
	struct bar_layout bars = lay_out_bars(count_bars(pool->now), LINES - y - 1);
	const struct kjob_cpu_stats **cpus;
	uint32_t max_queued;

	if (!bars.visible_count)
		return;
	draw_bar_headings(y, &bars);
	cpus = list_bars(pool->now, bars.visible_count, &max_queued);
	for (int i = 0; i < bars.visible_count; i++) {
		int row = y + 1 + i / bars.bars_per_row, x = i % bars.bars_per_row * bars.width;

		draw_bar(row, x, bars.width - BAR_FRAME_WIDTH, cpus[i], max_queued);
		if (bars.has_rates)
			draw_cpu_rates(row, bars.width, pool, cpus[i] - pool->now->cpus);
	}
	free(cpus);
}

static int get_detail_height(const struct pool_interval *pool)
{
	return CPU_ROW + 1 + count_bars(pool->now);
}

/* Draws as much of the lower part as fits, starting at row @y. */
static void draw_detail(const struct pool_interval *pool, int y)
{
	static const struct kjob_latency at_creation;

	draw_title(pool, y);
	draw_times(y + LATENCY_ROW, 0, "NOW", &pool->now->latency, &pool->before->latency);
	draw_times(y + LATENCY_ROW, TIMES_WIDTH + 5, "EVER", &pool->now->latency, &at_creation);
	draw_cpus(pool, y + CPU_ROW);
}

/* The upper part of the screen: the totals, and a row for each pool. */

#define HELP "Up/Down: choose  q: quit"
#define HEADING_ROW 2
#define FIRST_ROW 3
#define MIN_NAME_WIDTH 12

enum column {
	WORKERS,
	RUNNING,
	QUEUED,
	WAITING,
	FULL,
	ENDED,
	FAILED,
	REJECTED,
	QUEUE_WAIT,
	RUN_TIME,
	NR_COLUMNS
};

/* @width includes the leading space. A narrow screen omits columns from the right. */
static const struct {
	const char *heading;
	int width;
} columns[NR_COLUMNS] = {
	[WORKERS] = { "WORK", 5 },   [RUNNING] = { "RUN", 5 },	  [QUEUED] = { "QUEUE", 6 },
	[WAITING] = { "WAIT", 6 },   [FULL] = { "FULL", 5 },	  [ENDED] = { "END/s", 6 },
	[FAILED] = { "FAIL/s", 7 },  [REJECTED] = { "REJ/s", 6 }, [QUEUE_WAIT] = { "QUEUE95", 8 },
	[RUN_TIME] = { "RUN95", 8 },
};

struct cells {
	struct short_text cell[NR_COLUMNS];
};

/* Rounds down, so that 100% means that no slot is free. */
static struct short_text format_saturation(const struct pool_snapshot *pool)
{
	uint32_t slot_count = get_pool_capacity(&pool->params) + pool->stats.workers;
	uint32_t used_count = slot_count - MIN(slot_count, pool->stats.free_places);
	struct short_text result = { "shut" };

	if (pool->stats.state == KJOB_POOL_RUNNING)
		snprintf(result.text, sizeof(result.text), "%u%%",
			 100 * used_count / (slot_count ?: 1));
	return result;
}

static struct short_text format_recent_p95(const struct kjob_histogram *now,
					   const struct kjob_histogram *before)
{
	struct kjob_histogram recent = histogram_subtract(now, before);

	return format_percentile(&recent, 95);
}

static struct cells fill_cells(const struct pool_interval *pool)
{
	const struct kjob_pool_stats *now = &pool->now->stats, *before = &pool->before->stats;
	const struct kjob_latency *times = &pool->now->latency, *earlier = &pool->before->latency;
	uint64_t ns = pool->interval_ns;

	return (struct cells){ {
		[WORKERS] = format_count(now->workers),
		[RUNNING] = format_count(now->running),
		[QUEUED] = format_count(now->queued),
		[WAITING] = format_count(now->waiting),
		[FULL] = format_saturation(pool->now),
		[ENDED] = format_rate(count_ended_jobs(now), count_ended_jobs(before), ns),
		[FAILED] = format_rate(now->failed + now->timed_out,
				       before->failed + before->timed_out, ns),
		[REJECTED] = format_rate(now->rejected + now->discarded,
					 before->rejected + before->discarded, ns),
		[QUEUE_WAIT] = format_recent_p95(&times->queue_wait, &earlier->queue_wait),
		[RUN_TIME] = format_recent_p95(&times->run_time, &earlier->run_time),
	} };
}

/* The name column gets the width that the other columns and the selection marker leave. */
static int get_name_width(void)
{
	int width = COLS - 1;

	for (int i = 0; i < NR_COLUMNS; i++)
		width -= columns[i].width;
	return MIN(MAX(width, MIN_NAME_WIDTH), KJOB_NAME_MAX);
}

/* Draws the headings if @cells is NULL. */
static void draw_row(int y, char marker, const char *name, const struct cells *cells)
{
	int width = get_name_width(), x = 1 + width;

	draw_text(y, 0, "%c%-*.*s", marker, width, width, name);
	if ((int)strlen(name) > width)
		draw_text(y, width, "+");
	for (int i = 0; i < NR_COLUMNS && x + columns[i].width <= COLS; i++) {
		const char *text = cells ? cells->cell[i].text : columns[i].heading;

		draw_text(y, x, "%*s", columns[i].width, text);
		x += columns[i].width;
	}
}

static void draw_totals(const struct top *top)
{
	uint64_t workers = 0, ended = 0, ended_before = 0;

	for (size_t i = 0; i < top->now.nr_pools; i++) {
		workers += top->intervals[i].now->stats.workers;
		ended += count_ended_jobs(&top->intervals[i].now->stats);
		ended_before += count_ended_jobs(&top->intervals[i].before->stats);
	}
	draw_text(0, 0, "kjob  pools %zu  workers %s  jobs/s %s", top->now.nr_pools,
		  format_count(workers).text,
		  format_rate(ended, ended_before, top->now.time_ns - top->before.time_ns).text);
	if (getcurx(stdscr) + (int)strlen(HELP) < COLS && !getcury(stdscr))
		draw_text(0, COLS - (int)strlen(HELP), HELP);
}

/* The list gets the rows that the lower part does not need, but at least a third of them. */
static size_t get_list_height(const struct top *top)
{
	int available_rows = LINES - FIRST_ROW;
	int height = MAX(available_rows - 1 - get_detail_height(&top->intervals[top->selected]),
			 available_rows / 3);

	return MIN((size_t)MAX(height, 1), top->now.nr_pools);
}

static void draw_pools(const struct top *top)
{
	size_t height = get_list_height(top), count = top->now.nr_pools;
	size_t first = top->selected / height * height, end = MIN(first + height, count);

	for (size_t i = first; i < end; i++) {
		const struct pool_interval *pool = &top->intervals[i];
		struct cells cells = fill_cells(pool);

		attrset(i == top->selected ? A_BOLD : A_NORMAL);
		draw_row(FIRST_ROW + i - first, i == top->selected ? '>' : ' ',
			 pool->now->params.name, &cells);
	}
	attrset(A_NORMAL);
	if (height < count)
		draw_text(FIRST_ROW + height, 1, "(%zu to %zu of %zu)", first + 1, end, count);
	draw_detail(&top->intervals[top->selected], FIRST_ROW + height + 1);
}

void draw_top(const struct top *top)
{
	erase();
	draw_totals(top);
	attrset(A_REVERSE);
	draw_row(HEADING_ROW, ' ', "POOL", NULL);
	attrset(A_NORMAL);
	if (top->now.nr_pools)
		draw_pools(top);
	else
		draw_text(FIRST_ROW, 1, "There is no pool.");
	refresh();
}
