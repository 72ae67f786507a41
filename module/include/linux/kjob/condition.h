/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The rules of dependency conditions. Tasks follow them, and so can code that evaluates a
 * condition over inputs of its own and passes the decision to tasks through an event.
 */
#ifndef _LINUX_KJOB_CONDITION_H
#define _LINUX_KJOB_CONDITION_H

#include <linux/errno.h>
#include <linux/types.h>
#include <uapi/linux/kjob.h>

/**
 * struct kjob_dep_result - how a job ended, as its dependents and its scope see it
 * @status: the class of its outcome
 * @result: its result
 */
struct kjob_dep_result {
	enum kjob_dep_status status;
	long result;
};

/**
 * kjob_classify_outcome - get the dependency status of a job that was not skipped
 * @outcome: its outcome
 * @superseded: another input has won a race of which the job is an input
 *
 * Context: Any context.
 * Return: The status, before kjob_task_optional() turns a failure into a success.
 */
static inline enum kjob_dep_status kjob_classify_outcome(enum kjob_outcome outcome, bool superseded)
{
	if (outcome == KJOB_SUCCEEDED)
		return KJOB_DEP_SUCCESS;
	if (outcome == KJOB_CANCELLED || outcome == KJOB_INTERRUPTED)
		return superseded ? KJOB_DEP_UNUSED : KJOB_DEP_ABORTED;
	return outcome == KJOB_DROPPED ? KJOB_DEP_ABORTED : KJOB_DEP_FAILURE;
}

/**
 * kjob_is_race - check whether deciding a condition cancels the remaining inputs
 * @when: the condition
 *
 * Context: Any context.
 * Return: True for %KJOB_AFTER_ANY and %KJOB_AFTER_FIRST_SUCCESS.
 */
static inline bool kjob_is_race(enum kjob_when when)
{
	return when == KJOB_AFTER_ANY || when == KJOB_AFTER_FIRST_SUCCESS;
}

/**
 * kjob_is_decisive - check whether one input decides a condition, regardless of the others
 * @when: the condition
 * @status: the status of that input
 *
 * Context: Any context.
 * Return: True if it does. If no input does, the last one to end decides the condition.
 */
static inline bool kjob_is_decisive(enum kjob_when when, enum kjob_dep_status status)
{
	switch (when) {
	case KJOB_AFTER_ALL:
		return status != KJOB_DEP_SUCCESS;
	case KJOB_AFTER_FIRST_SUCCESS:
		return status == KJOB_DEP_SUCCESS;
	case KJOB_ON_FAILURE:
		return status == KJOB_DEP_FAILURE;
	default:
		return when == KJOB_AFTER_ANY;
	}
}

/**
 * kjob_decide - get the decision of a condition
 * @when: the condition
 * @input: the input that decides it. Under %KJOB_AFTER_FIRST_SUCCESS, one with
 *	%KJOB_DEP_UNUSED does so only if all inputs have that status
 *
 * Context: Any context.
 * Return: %KJOB_DEP_SUCCESS if the dependent runs. Otherwise the status and the error with
 * which it is skipped.
 */
static inline struct kjob_dep_result kjob_decide(enum kjob_when when, struct kjob_dep_result input)
{
	if (when == KJOB_ALWAYS ||
	    input.status == (when == KJOB_ON_FAILURE ? KJOB_DEP_FAILURE : KJOB_DEP_SUCCESS))
		return (struct kjob_dep_result){ KJOB_DEP_SUCCESS, 0 };
	if (when == KJOB_ON_FAILURE)
		return (struct kjob_dep_result){ KJOB_DEP_UNUSED, -ECANCELED };
	return input;
}

#endif /* _LINUX_KJOB_CONDITION_H */
