// The thread that draws and reads keys, so that a slow terminal never delays the reading of the
// ring buffer. It works on a copy of the tally, which it refreshes up to four times a second.
#pragma once

#include <pthread.h>

#include "top/terminal.h"
#include "top/view.h"

// What the capture writes and the viewer copies, each while holding the lock.
struct feed {
	pthread_mutex_t lock;
	struct tally *tally;
	struct progress progress;
	pid_t command; // 0 unless it is running
};

struct viewer {
	struct feed *feed;
	struct terminal *terminal;
	struct view view;
	pthread_t thread;
	int stop_fd;
	bool is_running;
};

// The thread has the terminal and the transcript until it is stopped. When the user quits, it sends
// this process SIGINT.
struct ember_error *viewer_start(struct viewer *viewer);

// Gives the terminal back. Does nothing unless the thread runs.
void viewer_stop(struct viewer *viewer);
