// A service with two faults to find: it is slow, and it hangs when SIGHUP tells it to reload.
// So that it needs no client, its workers make up their own orders.
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <unistd.h>

#define WORKERS 4
#define MILLISECOND 1000

static pthread_mutex_t stock_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_mutex_t price_lock = PTHREAD_MUTEX_INITIALIZER;
static long stock = 1000000, price = 5, takings;
static atomic_long orders;

static void take_order(void)
{
	pthread_mutex_lock(&stock_lock);
	pthread_mutex_lock(&price_lock);
	stock--;
	takings += price;
	pthread_mutex_unlock(&price_lock);
	pthread_mutex_unlock(&stock_lock);
	orders++;
}

static void *serve(void *unused)
{
	pthread_setname_np(pthread_self(), "worker");
	for (;;) {
		usleep(5 * MILLISECOND); // until the next customer comes
		take_order();
	}
	return unused;
}

// Stands for a request to a distant server.
static void upload(long count)
{
	usleep(180 * MILLISECOND);
	(void)count;
}

static void back_up_stock(void)
{
	pthread_mutex_lock(&stock_lock);
	long count = stock;
	upload(count);
	pthread_mutex_unlock(&stock_lock);
}

static void *keep_backups(void *unused)
{
	pthread_setname_np(pthread_self(), "backup");
	for (;;) {
		back_up_stock();
		usleep(20 * MILLISECOND);
	}
	return unused;
}

static void reload_prices(void)
{
	pthread_mutex_lock(&price_lock);
	usleep(300 * MILLISECOND); // stands for reading the new prices
	pthread_mutex_lock(&stock_lock);
	price = stock > 1000 ? 5 : 6;
	pthread_mutex_unlock(&stock_lock);
	pthread_mutex_unlock(&price_lock);
	puts("reloaded");
}

int main(void)
{
	setlinebuf(stdout);
	sigset_t reload;
	sigemptyset(&reload);
	sigaddset(&reload, SIGHUP);
	pthread_sigmask(SIG_BLOCK, &reload, NULL);

	pthread_t thread;
	for (int i = 0; i < WORKERS; i++)
		pthread_create(&thread, NULL, serve, NULL);
	pthread_create(&thread, NULL, keep_backups, NULL);

	for (;;) {
		if (sigtimedwait(&reload, NULL, &(struct timespec){ .tv_sec = 1 }) == SIGHUP)
			reload_prices();
		else
			printf("%ld orders a second\n", atomic_exchange(&orders, 0));
	}
}
