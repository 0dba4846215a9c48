// Gives itself and its children titles in the ways that servers do.
//
//	titled family ARGUMENT...   has children with all kinds of titles and ends
//	titled serve ARGUMENT...    has idle children, prints "ready", and changes its title for
// each line 	titled set TITLE            takes that title, and exits
#include <libgen.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

extern char **environ;
static char *area;
static size_t area_size;

// Like PostgreSQL and nginx, this takes the room of the environment too.
static void set_title(const char *title)
{
	memset(area, 0, area_size);
	snprintf(area, area_size, "%s", title);
}

// Returns 0 in the child, once it has any title.
static pid_t fork_as(const char *title)
{
	pid_t child = fork();
	if (!child && title)
		set_title(title);
	return child;
}

static void family(void)
{
	if (!fork_as(NULL)) {
		dirname(area);
		_exit(1);
	}
	if (!fork_as("family: brief   "))
		_exit(2);
	if (!fork_as("family: killed"))
		raise(SIGKILL);
	if (!fork_as("family: replaced"))
		execle("/bin/sh", "sh", "-c", "exit 3", NULL, (char *[]){ NULL });
	set_title("family: master");
	if (!fork_as(NULL))
		_exit(4);
	while (wait(NULL) > 0)
		;
}

static void serve(void)
{
	int ready[2];
	if (pipe(ready))
		exit(1);
	const char *titles[] = {
		NULL, "w", "server: a worker with a title far longer than the arguments that it had"
	};
	for (size_t i = 0; i < 3; i++) {
		if (fork_as(titles[i]))
			continue;
		close(ready[1]);
		for (;;)
			pause();
	}
	close(ready[1]);
	char line[100];
	if (read(ready[0], line, 1))
		exit(1);
	do {
		puts("ready");
		fflush(stdout);
	} while (scanf(" %99[^\n]", line) == 1 && (set_title(line), 1));
}

int main(int argc, char **argv)
{
	if (argc < 3)
		return 2;
	char *last = argv[argc - 1];
	for (char **variable = environ; *variable; variable++)
		last = *variable;
	area = argv[0];
	area_size = (size_t)(last - area) + strlen(last) + 1;

	if (strcmp(argv[1], "family") == 0)
		family();
	else if (strcmp(argv[1], "serve") == 0)
		serve();
	else
		set_title(strdup(argv[2]));
	return 0;
}
