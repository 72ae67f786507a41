// SPDX-License-Identifier: MIT
/*
 * Checks random ioctls against a model, in rounds. This process forks each round, stops or
 * kills some of them, and checks that no round leaks a pool or a module reference. The model
 * and the clients are in random/.
 */
#include <signal.h>
#include <sys/random.h>
#include <sys/wait.h>

#include "random/model.h"

#define DEFAULT_IOCTLS 800

static struct round_features generate_features(void)
{
	struct round_features features;

	features.signals = get_random_one_in(2);
	features.endless_jobs = features.signals && get_random_one_in(2);
	features.cancels = !get_random_one_in(3);
	features.shutdowns = get_random_one_in(2);
	features.small_capacity = !get_random_one_in(3);
	features.unprivileged = get_random_one_in(4);
	return features;
}

/*
 * Returns the wait status of @round. Kills it if it hangs or the ioctl count reaches
 * @kill_count.
 */
static int supervise_round(pid_t round, unsigned long kill_count)
{
	unsigned long ioctl_count = totals->ioctl_count;
	uint64_t progress_ns = get_time_ns();
	int status;

	while (!waitpid(round, &status, WNOHANG)) {
		if (ioctl_count != totals->ioctl_count) {
			ioctl_count = totals->ioctl_count;
			progress_ns = get_time_ns();
		}
		if (get_time_ns() - progress_ns > TEST_TIMEOUT_NS) {
			printf("# timeout: no ioctl has returned\n%s",
			       read_text("/sys/kernel/debug/kjob/dump"));
			kill(round, SIGKILL);
			return wait_for_child(round);
		}
		if (ioctl_count >= kill_count) {
			kill(round, SIGKILL);
			status = wait_for_child(round);
			return status == SIGKILL ? 0 : status;
		}
		if (model.features.signals && get_random_one_in(8)) {
			kill(round, SIGSTOP);
			usleep(get_random_below(1000));
			kill(round, SIGCONT);
		}
		usleep(5000);
	}
	return status;
}

static void run_round(uint64_t seed)
{
	struct kjob_pool_params pool = {};
	unsigned long kill_count = ~0UL;

	seed_thread(seed);
	model.features = generate_features();
	if (get_random_one_in(4))
		kill_count = totals->ioctl_count + get_random_below(MAX_OBJECTS);
	if (supervise_round(start_child(run_clients), kill_count))
		fail_msg("the round with SEED=%lu failed", seed);

	while (!kjob_pool_next(dev, &pool))
		if (pool.kind == KJOB_KIND_NAMED)
			kjob_pool_shutdown(dev, pool.id, KJOB_SHUTDOWN_NOW, 0,
					   &(struct kjob_pool_stats){});
	wait_for_cleanup();
}

static void random_ioctls_match_the_model(void **state)
{
	uint64_t min_ioctl_count = get_env_number("IOCTLS", DEFAULT_IOCTLS);
	uint64_t seed = get_env_number("SEED", arc4random());
	unsigned int round_count = 0;

	totals = map_shared_memory(sizeof(*totals));
	model.data_fd = create_memfd(DATA, strlen(DATA));
	for (int op = 0; op < NR_OPS; op++)
		model.op_ids[op] = make_job(0, op_names[op], 0, 0).op;

	printf("# SEED=%lu\n", seed);
	while (totals->ioctl_count < min_ioctl_count)
		run_round(seed + round_count++);
	printf("# %lu ioctls in %u rounds, of which %lu failed; jobs by outcome:",
	       totals->ioctl_count, round_count, totals->error_count);
	for (size_t i = 0; i < ARRAY_SIZE(totals->outcomes); i++)
		printf(" %lu", totals->outcomes[i]);
	puts("");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		DEVICE_TEST(random_ioctls_match_the_model),
	};

	return cmocka_run_group_tests_name("random", tests, NULL, NULL);
}
