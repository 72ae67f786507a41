#!/usr/bin/env bats
# SPDX-License-Identifier: GPL-2.0-only
# Runs on the host. Each test has allowed and forbidden dependencies, and expects an error
# for exactly the forbidden ones.

setup() {
	cd "$BATS_TEST_TMPDIR" || return
	mkdir -p module/{core,fork,task,work,monitor,device,ops,samples,include} \
		userspace/{kjobctl,examples}
	cp "$BATS_TEST_DIRNAME/../module/core/job.h" module/core/
}

# write_includes FILE HEADER...: each HEADER is relative to the parent of FILE's directory.
write_includes() {
	printf '#include "../%s"\n' "${@:2}" >"$1"
}

# create_object FILE LINE...: create an empty source FILE, and assemble its object from LINEs.
create_object() {
	touch "$1"
	printf '%s\n' "${@:2}" | as -o "${1%c}o"
}

# define_symbols FILE NAME: define NAME, and the exported symbol NAME_api.
define_symbols() {
	create_object "$1" ".globl $2, $2_api" "$2:" "$2_api:" "__export_symbol_$2_api:"
}

# expect_errors FILE... <EXPECTED_OUTPUT
expect_errors() {
	run "$BATS_TEST_DIRNAME/check-layers" . "$@"
	diff - <(echo "$output")
	((status == 1))
}

@test "allowed dependencies give exit status 0 and no output" {
	define_symbols module/core/exec.c exec
	create_object module/task/a.c '.long exec, kfree'
	write_includes module/task/a.c core/park.h task/task.h compat.h
	run "$BATS_TEST_DIRNAME/check-layers" . module/*/*.c
	[[ $status == 0 && -z $output ]]
}

@test "core includes only latency.h, trace.h and watchdog.h from higher layers" {
	write_includes module/core/a.h {fork,task,work,device}/a.h monitor/inspect.h \
		monitor/{latency,trace,watchdog}.h compat.h core/ring.h
	expect_errors module/core/a.h <<-END
		module/core/a.h:1: module/core may not include module/fork/a.h
		module/core/a.h:2: module/core may not include module/task/a.h
		module/core/a.h:3: module/core may not include module/work/a.h
		module/core/a.h:4: module/core may not include module/device/a.h
		module/core/a.h:5: module/core may not include module/monitor/inspect.h
	END
}

@test "fork, task and work include only the core's interface headers" {
	local layer header
	local forbidden=(core/{admission,cancel,config,deque,exec,flush,hotplug,job,list}.h
		core/{manager,pool,queue,ring,submit,wait,wakeup,worker}.h monitor/latency.h)

	for layer in module/{fork,task,work}; do
		for header in "${forbidden[@]}"; do
			write_includes "$layer/a.h" "$header" \
				core/{deadlock,forking,park}.h poll.h
			expect_errors "$layer/a.h" <<-END
				$layer/a.h:1: $layer may not include module/$header
			END
		done
	done
}

@test "admission includes nothing from monitor" {
	write_includes module/core/admission.c monitor/{latency,trace}.h core/wakeup.h
	write_includes module/core/admission.h monitor/watchdog.h
	expect_errors module/core/admission.h <<-END
		module/core/admission.h:1: module/core/admission.h may not include module/monitor/watchdog.h
	END
	echo admit: | as -o module/core/admission.o
	expect_errors module/core/admission.c <<-END
		module/core/admission.c:1: module/core/admission.c may not include module/monitor/latency.h
		module/core/admission.c:2: module/core/admission.c may not include module/monitor/trace.h
	END
}

@test "fork, task and work access no private field of the core" {
	local layer

	for layer in module/{fork,task,work,monitor}; do
		cat >"$layer/a.h" <<-END
			/* pool->lock and
			 * job->state */ puts("queue->lock"); // job->where
			use(exec->pool, task->state, READ_ONCE(subrange->state->error));
			exec->pool->epoch;
			home_queue->cpu;
			kjob_get_pool(&task->job)->name;
			read(&task->job.state);
			atomic_or(1, &job->state);
			atomic_read(&child->state);
			kjob_update_state(job, 0, 1);
			READ_ONCE(child->where);
		END
	done
	for layer in module/{fork,task,work}; do
		expect_errors module/monitor/a.h "$layer/a.h" <<-END
			$layer/a.h:4: $layer may not dereference a pool or a queue
			$layer/a.h:5: $layer may not dereference a pool or a queue
			$layer/a.h:6: $layer may not dereference a pool or a queue
			$layer/a.h:7: $layer may not access a job's state word
			$layer/a.h:8: $layer may not access a job's state word
			$layer/a.h:9: $layer may not access a job's state word
			$layer/a.h:10: $layer may not access a job's state word
			$layer/a.h:11: $layer may not access a job's where field
		END
	done
}

@test "fork, task and work use the enums and statuses of job.h, but not its state bits" {
	local layer

	echo '#define KJOB_NEW_BIT BIT(31)' >>module/core/job.h
	for layer in module/{fork,task,work}; do
		printf '%s\n' 'KJOB_ACTIVE KJOB_STOP KJOB_STATUS_DROPPED KJOB_FORKED_X /* KJOB_BUSY */' \
			KJOB_FORKED __KJOB_DETACHED KJOB_NEW_BIT >"$layer/a.h"
		expect_errors "$layer/a.h" <<-END
			$layer/a.h:2: $layer may not use KJOB_FORKED
			$layer/a.h:3: $layer may not use KJOB_DETACHED
			$layer/a.h:4: $layer may not use KJOB_NEW_BIT
		END
	done
}

@test "among fork, task and work, only work includes task" {
	local layer

	for layer in fork task work; do
		write_includes "module/$layer/a.h" {fork,task,work}/b.h
	done
	expect_errors module/{fork,task,work}/a.h <<-END
		module/fork/a.h:2: module/fork may not include module/task/b.h
		module/fork/a.h:3: module/fork may not include module/work/b.h
		module/task/a.h:1: module/task may not include module/fork/b.h
		module/task/a.h:3: module/task may not include module/work/b.h
		module/work/a.h:1: module/work may not include module/fork/b.h
	END
}

@test "monitor includes any header of a lower layer" {
	write_includes module/monitor/a.h {device,ops,core,fork,task,work}/a.h
	expect_errors module/monitor/a.h <<-END
		module/monitor/a.h:1: module/monitor may not include module/device/a.h
		module/monitor/a.h:2: module/monitor may not include module/ops/a.h
	END
}

@test "device, ops, samples and public headers include only public headers" {
	printf '#include %s\n' '<linux/kjob.h>' '<../core/exec.h>' '"../monitor/trace.h"' \
		'"../compat.h"' >module/device/a.h
	write_includes module/ops/a.h device/a.h task/task.h compat.h
	write_includes module/samples/a.h compat.h
	write_includes module/include/a.h core/exec.h
	expect_errors module/{device,ops,samples,include}/a.h <<-END
		module/device/a.h:2: module/device may not include module/core/exec.h
		module/device/a.h:3: module/device may not include module/monitor/trace.h
		module/ops/a.h:1: module/ops may not include module/device/a.h
		module/ops/a.h:2: module/ops may not include module/task/task.h
		module/samples/a.h:1: module/samples may not include module/compat.h
		module/include/a.h:1: module/include may not include module/core/exec.h
	END
}

@test "core uses only the symbols of latency.c, trace.c and watchdog.c from higher layers" {
	local name

	for name in fork task work; do
		define_symbols "module/$name/a.c" "$name"
	done
	for name in latency trace watchdog stats; do
		define_symbols "module/monitor/$name.c" "$name"
	done
	create_object module/core/a.c '.long fork, task_api, work, stats_api' \
		'.long latency, trace, watchdog'
	expect_errors module/*/*.c <<-END
		module/core/a.c: fork is in module/fork/a.c, not in a lower layer
		module/core/a.c: stats_api is in module/monitor/stats.c, not in a lower layer
		module/core/a.c: task_api is in module/task/a.c, not in a lower layer
		module/core/a.c: work is in module/work/a.c, not in a lower layer
	END
}

@test "fork, task and work use only the core's interface, exports, tracepoints and sampling" {
	local name layer

	for name in park submit manager admission; do
		define_symbols "module/core/$name.c" "$name"
	done
	for name in latency trace watchdog; do
		define_symbols "module/monitor/$name.c" "$name"
	done
	for layer in module/{fork,task,work}; do
		create_object "$layer/a.c" '.long park, submit, manager_api, latency, trace' \
			'.long admission, manager, watchdog'
		expect_errors module/{core,monitor}/*.c "$layer/a.c" <<-END
			$layer/a.c: admission is in module/core/admission.c and is not exported
			$layer/a.c: manager is in module/core/manager.c and is not exported
			$layer/a.c: watchdog is in module/monitor/watchdog.c, not in a lower layer
		END
	done
}

@test "among fork, task and work, only work uses the symbols of task" {
	local layer

	for layer in fork task work; do
		define_symbols "module/$layer/b.c" "$layer"
		create_object "module/$layer/a.c" '.long fork_api, task, work'
	done
	expect_errors module/*/*.c <<-END
		module/fork/a.c: task is in module/task/b.c, not in a lower layer
		module/fork/a.c: work is in module/work/b.c, not in a lower layer
		module/task/a.c: fork_api is in module/fork/b.c, not in a lower layer
		module/task/a.c: work is in module/work/b.c, not in a lower layer
		module/work/a.c: fork_api is in module/fork/b.c, not in a lower layer
	END
}

@test "monitor uses any symbol of a lower layer, and device and ops only exports" {
	local layer

	for layer in core fork task work monitor device ops; do
		define_symbols "module/$layer/b.c" "$layer"
	done
	create_object module/monitor/a.c '.long core, fork, task, work, device_api'
	create_object module/device/a.c '.long core_api, monitor_api, core, monitor, ops_api'
	create_object module/ops/a.c '.long task_api, device_api, task, device'
	expect_errors module/*/*.c <<-END
		module/device/a.c: core is in module/core/b.c and is not exported
		module/device/a.c: monitor is in module/monitor/b.c and is not exported
		module/device/a.c: ops_api is in module/ops/b.c, not in a lower layer
		module/monitor/a.c: device_api is in module/device/b.c, not in a lower layer
		module/ops/a.c: device is in module/device/b.c and is not exported
		module/ops/a.c: task is in module/task/b.c and is not exported
	END
}

@test "kjobctl and the examples use the device only through libkjob" {
	local directory

	for directory in userspace/{kjobctl,examples}; do
		printf '%s\n' 'kjob_open();' 'open(KJOB_DEVICE, 0);' 'ioctl(fd, 1);' \
			>"$directory/a.c"
		expect_errors "$directory/a.c" <<-END
			$directory/a.c:2: $directory may use the device only through libkjob
			$directory/a.c:3: $directory may use the device only through libkjob
		END
	done
}
