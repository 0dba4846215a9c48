// Writes a table to rows.csv, and is slow although its settings ask for a large buffer.
#include <stdio.h>

#define ROWS 100000

struct settings {
	int buffer_size; // 0 for none
};

// Without the file, the defaults apply.
static void read_settings(struct settings *settings)
{
	FILE *file = fopen("exporter.conf", "r");
	if (!file)
		return;
	if (fscanf(file, "buffer_size = %d", &settings->buffer_size) != 1)
		fputs("exporter: the settings have no buffer_size\n", stderr);
	fclose(file);
}

static FILE *open_output(const char *path, const struct settings *settings)
{
	static char buffer[1 << 20];
	size_t size = (size_t)settings->buffer_size;
	FILE *file = fopen(path, "w");
	if (file && size <= sizeof buffer)
		setvbuf(file, buffer, size ? _IOFBF : _IONBF, size);
	return file;
}

static void write_row(FILE *file, long number)
{
	fprintf(file, "%ld,%ld\n", number, number * number);
}

int main(void)
{
	struct settings settings = { 0 };
	read_settings(&settings);
	FILE *file = open_output("rows.csv", &settings);
	if (!file) {
		perror("rows.csv");
		return 1;
	}
	for (long number = 0; number < ROWS; number++)
		write_row(file, number);
	return fclose(file) != 0;
}
