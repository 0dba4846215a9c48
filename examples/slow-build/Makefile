# A build with something to find. Every unit waits for a header that a slow program writes.
CFLAGS = -O2 -g
UNITS = $(patsubst %,unit%.o,1 2 3 4 5 6 7 8)

app: main.o $(UNITS)
	$(CC) $^ -o $@

unit%.o: unit.c primes.h
	$(CC) $(CFLAGS) -DNAME=unit$* -c $< -o $@

primes.h: count_primes
	./count_primes > $@

clean:
	rm -f app *.o primes.h count_primes
