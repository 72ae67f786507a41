// SPDX-License-Identifier: MIT
/*
 * Kahn's topological sort, which always takes the earliest line whose inputs are sorted. It
 * is iterative, so the stack does not limit the length of a dependency chain.
 */
#include <stdio.h>

#include "../util.h"
#include "graph.h"

#define MAX_NAMES_IN_CYCLE 12

/**
 * struct graph - the state of the sort
 * @in_degree: for each line, the number of inputs that are not sorted yet
 * @dependents: the dependents of each line
 * @ready: a min-heap of the unsorted lines whose @in_degree is zero
 * @nr_ready: the size of @ready
 */
struct graph {
	uint32_t *in_degree;
	struct dependents dependents;
	uint32_t *ready;
	uint32_t nr_ready;
};

static void push_ready(struct graph *graph, uint32_t line)
{
	uint32_t *heap = graph->ready, index = graph->nr_ready++;

	for (; index && heap[(index - 1) / 2] > line; index = (index - 1) / 2)
		heap[index] = heap[(index - 1) / 2];
	heap[index] = line;
}

static uint32_t pop_ready(struct graph *graph)
{
	uint32_t *heap = graph->ready, size = --graph->nr_ready;
	uint32_t first = heap[0], last = heap[size], index = 0;

	for (uint32_t child = 1; child < size; child = 2 * index + 1) {
		child += child + 1 < size && heap[child + 1] < heap[child];
		if (last < heap[child])
			break;
		heap[index] = heap[child];
		index = child;
	}
	heap[index] = last;
	return first;
}

struct dependents find_dependents(const struct job_spec *specs, uint32_t count)
{
	uint32_t *offsets = xcalloc(count + 1, sizeof(*offsets)), *indexes;

	/* Set offsets[] to the end of each range; filling indexes[] moves it to the start. */
	for (uint32_t line = 0; line < count; line++) {
		for (uint32_t i = 0; i < specs[line].nr_inputs; i++)
			offsets[specs[line].inputs[i]]++;
	}
	for (uint32_t line = 0; line < count; line++)
		offsets[line + 1] += offsets[line];

	indexes = xcalloc(offsets[count], sizeof(*indexes));
	for (uint32_t line = 0; line < count; line++) {
		for (uint32_t i = 0; i < specs[line].nr_inputs; i++)
			indexes[--offsets[specs[line].inputs[i]]] = line;
	}
	return (struct dependents){ indexes, offsets };
}

void free_dependents(struct dependents *dependents)
{
	free(dependents->indexes);
	free(dependents->offsets);
}

static struct graph build_graph(const struct job_spec *specs, uint32_t count)
{
	struct graph graph = {
		.in_degree = xcalloc(count, sizeof(uint32_t)),
		.dependents = find_dependents(specs, count),
		.ready = xcalloc(count, sizeof(uint32_t)),
	};

	for (uint32_t line = 0; line < count; line++) {
		graph.in_degree[line] = specs[line].nr_inputs;
		if (!graph.in_degree[line])
			push_ready(&graph, line);
	}
	return graph;
}

static void release_dependents(struct graph *graph, uint32_t line)
{
	const struct dependents *dependents = &graph->dependents;

	for (uint32_t i = dependents->offsets[line]; i < dependents->offsets[line + 1]; i++) {
		if (!--graph->in_degree[dependents->indexes[i]])
			push_ready(graph, dependents->indexes[i]);
	}
}

/* Every line that remains unsorted has an unsorted input. */
static uint32_t find_unsorted_input(const struct graph *graph, const struct job_spec *spec)
{
	const uint32_t *input = spec->inputs;

	while (!graph->in_degree[*input])
		input++;
	return *input;
}

static uint32_t find_line_in_cycle(const struct graph *graph, const struct job_spec *specs,
				   uint32_t count)
{
	bool *visited = xcalloc(count, sizeof(*visited));
	uint32_t line = 0;

	while (!graph->in_degree[line])
		line++;
	for (; !visited[line]; line = find_unsorted_input(graph, &specs[line]))
		visited[line] = true;
	free(visited);
	return line;
}

static void reject_cycle(const struct graph *graph, const struct job_spec *specs, uint32_t count,
			 const char *path)
{
	uint32_t start = find_line_in_cycle(graph, specs, count), line = start, name_count = 0;
	char *names = NULL;
	size_t size;
	FILE *text = check_allocation(open_memstream(&names, &size));

	do {
		fprintf(text, "%s -> ", specs[line].name);
		line = find_unsorted_input(graph, &specs[line]);
	} while (line != start && ++name_count < MAX_NAMES_IN_CYCLE);
	fprintf(text, "%s%s", line == start ? "" : "... -> ", specs[start].name);
	fclose(text);

	set_location(path, specs[start].line);
	die(EXIT_USAGE, "dependency cycle (each line depends on the next): %s",
	    (char *)check_allocation(names));
}

uint32_t *sort_by_dependencies(const struct job_spec *specs, uint32_t count, const char *path)
{
	struct graph graph = build_graph(specs, count);
	uint32_t *order = xcalloc(count, sizeof(*order));
	uint32_t sorted_count = 0;

	while (graph.nr_ready) {
		order[sorted_count] = pop_ready(&graph);
		release_dependents(&graph, order[sorted_count++]);
	}
	if (sorted_count < count)
		reject_cycle(&graph, specs, count, path);

	free(graph.in_degree);
	free_dependents(&graph.dependents);
	free(graph.ready);
	return order;
}
