// SPDX-License-Identifier: MIT
/*
 * One round: the clients run random steps on a shared file and on their private files.
 * Afterwards every job must complete, and every counter must match the model.
 */
#include <signal.h>

#include "model.h"

/* The total for all clients. A step adds at most one object, so file->objects cannot overflow. */
#define STEP_COUNT MAX_OBJECTS

static const struct {
	step_fn *run;
	unsigned int weight;
} steps[] = {
	{ call_submit, 240 },	   { call_plan_create, 70 },  { call_cancel, 35 },
	{ call_release, 35 },	   { call_scope_create, 15 }, { call_semaphore_create, 8 },
	{ call_info, 15 },	   { call_set_limit, 6 },     { call_op_info, 8 },
	{ call_pool_create, 3 },   { call_pool_set, 8 },      { call_pool_get, 15 },
	{ call_pool_stats, 15 },   { call_pool_detail, 5 },   { call_dump, 2 },
	{ call_pool_shutdown, 2 },
};

struct model model = { .lock = PTHREAD_MUTEX_INITIALIZER, .clock = 1 };
struct totals *totals;

/* files[0] is shared by all clients. */
static struct file files[1 + MAX_CLIENTS];
static struct client clients[MAX_CLIENTS];
static unsigned int nr_clients;

static step_fn *choose_step(void)
{
	step_fn *step = NULL;
	unsigned int total = 0;

	for (size_t i = 0; i < ARRAY_SIZE(steps); i++) {
		total += steps[i].weight;
		if (get_random_below(total) < steps[i].weight)
			step = steps[i].run;
	}
	return step;
}

static void *run_client(void *data)
{
	struct client *client = data;

	seed_thread(client->seed);
	for (unsigned int i = 0; i < STEP_COUNT / nr_clients; i++) {
		step_fn *step = choose_step();

		client->file = get_random_one_in(2) ? client->private_file : &files[0];
		pthread_mutex_lock(&model.lock);
		step(client);
		pthread_mutex_unlock(&model.lock);
	}
	return NULL;
}

static void create_first_pool(struct file *file, enum kjob_pool_kind kind)
{
	struct kjob_pool_params params = generate_pool_params(kind);

	assert_int_equal(kjob_pool_create(file->fd, &params), 0);
	add_pool(file, &params);
}

static void open_files(void)
{
	for (struct file *file = files; file <= files + nr_clients; file++) {
		file->fd = kjob_open();
		assert_true(file->fd >= 0);
		file->shared = file == files && nr_clients > 1;
		file->limit = KJOB_UNCOLLECTED_DEFAULT;
		file->uncollected.min_limit = file->limit;
	}
	create_first_pool(files, KJOB_KIND_NAMED);
	if (model.features.unprivileged)
		switch_user(NOBODY_UID);
	create_first_pool(files, KJOB_KIND_PRIVATE);
}

static void start_client(struct client *client, struct file *private_file)
{
	client->private_file = private_file;
	client->seed = get_random_below(UINT32_MAX);
	client->page = map_before_guard_page(PAGE);
	assert_int_equal(pthread_create(&client->thread, NULL, run_client, client), 0);
}

static void ignore_signal(int signal)
{
}

/* Signals random clients until @client exits, since any of them may be blocked indefinitely. */
static void join_client(struct client *client)
{
	while (model.features.signals) {
		if (!pthread_tryjoin_np(client->thread, NULL))
			return;
		pthread_kill(client[get_random_below(clients + nr_clients - client)].thread,
			     SIGUSR1);
		usleep(get_random_below(1000));
	}
	assert_int_equal(pthread_join(client->thread, NULL), 0);
}

/* Runs in a child process, whose exit closes the files. */
void run_clients(void)
{
	struct sigaction action = { .sa_handler = ignore_signal,
				    .sa_flags = get_random_one_in(2) ? SA_RESTART : 0 };

	nr_clients = 1 + get_random_below(MAX_CLIENTS);
	assert_int_equal(sigaction(SIGUSR1, &action, NULL), 0);
	open_files();
	for (unsigned int i = 0; i < nr_clients; i++)
		start_client(&clients[i], &files[1 + i]);
	for (unsigned int i = 0; i < nr_clients; i++)
		join_client(&clients[i]);

	/* Cancel on every file before draining any, since the files share the named pools. */
	for (unsigned int i = 0; i <= nr_clients; i++)
		cancel_endless_jobs(&files[i]);
	for (unsigned int i = 0; i <= nr_clients; i++) {
		drain_file(&files[i]);
		check_graph(&files[i]);
	}
	for (unsigned int i = 0; i < model.nr_pools; i++)
		check_pool_stats(&model.pools[i], files[0].fd);
}
