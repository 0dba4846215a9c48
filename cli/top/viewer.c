#include "top/viewer.h"

#include <curses.h>
#include <errno.h>
#include <poll.h>
#include <sys/eventfd.h>

#include "base/clock.h"
#include "base/memory.h"
#include "base/thread.h"

#define UPDATE_INTERVAL (250 * MILLISECOND)
// A large profile is updated less often, so that updating takes at most 1/UPDATE_SHARE of a CPU.
#define UPDATE_SHARE 20

// Returns when the next is due.
static int64_t update(struct viewer *viewer)
{
	struct view *view = &viewer->view;
	int64_t used_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);
	if (!view->is_paused && !view->progress.is_stopped) {
		picture_deinit(&view->picture);
		tally_destroy(view->tally);
		pthread_mutex_lock(&viewer->feed->lock);
		view->tally = tally_copy(viewer->feed->tally);
		view->progress = viewer->feed->progress;
		pthread_mutex_unlock(&viewer->feed->lock);
		view_take_picture(view);
	}
	int64_t rest_ns = (clock_ns(CLOCK_THREAD_CPUTIME_ID) - used_ns) * UPDATE_SHARE;
	return monotonic_ns() + (rest_ns > UPDATE_INTERVAL ? rest_ns : UPDATE_INTERVAL);
}

static pid_t running_command(struct feed *feed)
{
	LOCKED(&feed->lock);
	return feed->command;
}

// Returns false if the user quits.
static bool read_keys(struct viewer *viewer)
{
	for (int key; (key = getch()) != ERR;) {
		if (key == CONTROL('c') || key == CONTROL('\\') ||
		    (key == 'q' && !viewer->view.is_searching))
			return false;
		if (key == CONTROL('z'))
			terminal_suspend_job(viewer->terminal, running_command(viewer->feed));
		else if (key == CONTROL('l'))
			clearok(curscr, true);
		else if (key != KEY_RESIZE)
			view_press(&viewer->view, key);
	}
	return true;
}

static void *run(void *context)
{
	enum {
		STOP,
		KEYS,
		SIGNALS,
		OUTPUT
	};
	struct viewer *viewer = context;
	struct transcript *transcript = viewer->view.transcript;
	int64_t due_ns = 0;
	for (bool has_changed = false;;) {
		if (monotonic_ns() >= due_ns) {
			due_ns = update(viewer);
			has_changed = true;
		}
		if (has_changed)
			view_draw(&viewer->view);

		struct pollfd waits[] = {
			[STOP] = { viewer->stop_fd, POLLIN, 0 },
			[KEYS] = { terminal_key_fd(viewer->terminal), POLLIN, 0 },
			[SIGNALS] = { terminal_signal_fd(viewer->terminal), POLLIN, 0 },
			[OUTPUT] = { transcript ? transcript->fd : -1, POLLIN, 0 },
		};
		int64_t left_ns = due_ns - monotonic_ns();
		poll(waits, COUNT_OF(waits), left_ns > 0 ? (int)(left_ns / MILLISECOND) + 1 : 0);
		if (waits[STOP].revents)
			return NULL;
		bool has_hung_up = waits[KEYS].revents & ~POLLIN;
		if (has_hung_up || (waits[KEYS].revents && !read_keys(viewer)))
			break;
		if (waits[SIGNALS].revents)
			terminal_handle_signals(viewer->terminal, running_command(viewer->feed));
		if (waits[OUTPUT].revents)
			transcript_read(transcript);
		has_changed = waits[KEYS].revents || waits[SIGNALS].revents;
	}
	kill(getpid(), SIGINT);
	return NULL;
}

struct ember_error *viewer_start(struct viewer *viewer)
{
	CLEANUP(close_fd) int stop_fd = viewer->stop_fd = eventfd(0, EFD_CLOEXEC);
	if (stop_fd < 0)
		return error_errno("cannot start drawing");
	TRY(terminal_enter(viewer->terminal));
	viewer->is_running = thread_start(&viewer->thread, run, viewer);
	if (!viewer->is_running) {
		terminal_leave(viewer->terminal);
		return error_new(EAGAIN, "cannot start a thread to draw with");
	}
	take_fd(&stop_fd);
	return NULL;
}

void viewer_stop(struct viewer *viewer)
{
	if (!viewer->is_running)
		return;
	eventfd_write(viewer->stop_fd, 1);
	pthread_join(viewer->thread, NULL);
	viewer->is_running = false;
	close_fd(&viewer->stop_fd);
	terminal_leave(viewer->terminal);
	picture_deinit(&viewer->view.picture);
	tally_destroy(TAKE(viewer->view.tally));
	array_free(&viewer->view.history);
}
