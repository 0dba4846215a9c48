# -O0 keeps these small functions apart, as those of a larger program would be.
CFLAGS = -O0 -g -pthread -D_GNU_SOURCE

shop: shop.c
