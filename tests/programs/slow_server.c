// A server on loopback whose clients say how slow it is to be. It prints its port, and then takes
// lines of "NUMBER BUSY_MS ASLEEP_MS" on one connection, and answers each with its number.
#include <netinet/in.h>
#include <stdio.h>
#include <unistd.h>

#include "burn.h"

static inline __attribute__((always_inline)) void think(int milliseconds)
{
	SPIN(milliseconds);
}

FRAME int handle(int number, int busy_ms, int asleep_ms)
{
	think(busy_ms);
	if (asleep_ms)
		usleep((useconds_t)asleep_ms * 1000);
	NO_TAIL_CALL();
	return number;
}

int main(void)
{
	struct sockaddr_in address = { .sin_family = AF_INET,
				       .sin_addr.s_addr = htonl(INADDR_LOOPBACK) };
	socklen_t size = sizeof(address);
	int listener = socket(AF_INET, SOCK_STREAM, 0);
	if (bind(listener, (struct sockaddr *)&address, size) < 0 || listen(listener, 1) < 0 ||
	    getsockname(listener, (struct sockaddr *)&address, &size) < 0)
		return 1;
	dprintf(STDOUT_FILENO, "%d\n", ntohs(address.sin_port));

	int client = accept(listener, NULL, NULL), number, busy_ms, asleep_ms;
	FILE *requests = fdopen(client, "r");
	while (requests && fscanf(requests, "%d %d %d", &number, &busy_ms, &asleep_ms) == 3)
		dprintf(client, "%d\n", handle(number, busy_ms, asleep_ms));
	return 7;
}
