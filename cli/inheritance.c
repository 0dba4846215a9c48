#include "inheritance.h"

#include <fcntl.h>
#include <sys/auxv.h>
#include <sys/prctl.h>

#include "base/memory.h"
#include "capture/tasks/command.h"

// Opens a placeholder on each closed standard stream. Otherwise a file of ours would get that
// number, and our messages would go into it. The placeholders can be neither read nor written, and
// close at the command's exec.
static void fill_closed_streams(void)
{
	for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
		if (fcntl(fd, F_GETFD) < 0)
			open("/", O_PATH | O_CLOEXEC);
}

void inheritance_rename_program(const char *path)
{
	const char *named = getenv("_"), *own = (const char *)getauxval(AT_EXECFN);
	if (path && named && own && strcmp(named, own) == 0)
		setenv("_", path, true);
}

void inheritance_save(struct inheritance *inheritance, char *const command[])
{
	fill_closed_streams();
	sigprocmask(SIG_BLOCK, NULL, &inheritance->blocked);
	sigemptyset(&inheritance->ignored);
	for (int number = 1; number < NSIG; number++) {
		struct sigaction action;
		if (sigaction(number, NULL, &action) == 0 && action.sa_handler == SIG_IGN)
			sigaddset(&inheritance->ignored, number);
	}
	if (!command)
		return;

	for (int timer = 0; timer < (int)COUNT_OF(inheritance->timers); timer++)
		setitimer(timer, &(struct itimerval){ 0 }, &inheritance->timers[timer]);
	prctl(PR_GET_CHILD_SUBREAPER, &inheritance->is_subreaper);
	OWNED(free) char *program = command_find(command[0]);
	inheritance_rename_program(program);
}

void inheritance_restore(void *context)
{
	const struct inheritance *inheritance = context;
	for (int number = 1; number < NSIG; number++)
		signal(number, sigismember(&inheritance->ignored, number) ? SIG_IGN : SIG_DFL);
	for (int timer = 0; timer < (int)COUNT_OF(inheritance->timers); timer++)
		setitimer(timer, &inheritance->timers[timer], NULL);
	prctl(PR_SET_CHILD_SUBREAPER, inheritance->is_subreaper);
	sigprocmask(SIG_SETMASK, &inheritance->blocked, NULL);
}
