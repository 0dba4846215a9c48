// Threads of the library's own, which never take a signal that was meant for the program.
#pragma once

#include <pthread.h>
#include <signal.h>
#include <stdbool.h>

#include "base/cleanup.h"
#include "base/clock.h"

static inline bool thread_start(pthread_t *thread, void *(*run)(void *context), void *context)
{
	sigset_t all, before;
	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &before);
	bool has_started = pthread_create(thread, NULL, run, context) == 0;
	pthread_sigmask(SIG_SETMASK, &before, NULL);
	return has_started;
}

static inline void unlock_at(pthread_mutex_t **lock)
{
	pthread_mutex_unlock(*lock);
}

// Holds the lock to the end of the scope.
#define LOCKED(lock)       \
	CLEANUP(unlock_at) \
	__attribute__((unused)) pthread_mutex_t *held_lock = (pthread_mutex_lock(lock), (lock))

// Waits for the condition. Returns false if CLOCK_MONOTONIC reaches `time_ns` first.
static inline bool wait_until(pthread_cond_t *condition, pthread_mutex_t *lock, int64_t time_ns)
{
	struct timespec time = { time_ns / SECOND, time_ns % SECOND };
	return pthread_cond_clockwait(condition, lock, CLOCK_MONOTONIC, &time) == 0;
}
