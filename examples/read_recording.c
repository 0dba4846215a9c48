// Reads a recording, and prints its slowest processes and its heaviest stack. It needs no root.
//
//   cc read_recording.c $(pkg-config --cflags --libs emberline)
//   ./a.out RECORDING [PROGRAM [METRIC]]
#include <emberline.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

static void print_slowest(struct ember_reader *reader)
{
	for (size_t i = 0; i < 3; i++) {
		const struct ember_finding *slow =
			ember_reader_finding(reader, EMBER_FINDING_SLOWEST, i);
		if (slow)
			printf("%s took %.1f ms (%s)\n", slow->process->label,
			       (double)slow->duration_ns / 1e6, slow->process->ending);
	}
}

static bool find_heaviest(void *context, const struct ember_stack_total *total)
{
	uint64_t *heaviest = context;
	if (total->weight > *heaviest)
		*heaviest = total->weight;
	return true;
}

static bool print_heaviest(void *context, const struct ember_stack_total *total)
{
	const uint64_t *heaviest = context;
	if (total->weight != *heaviest)
		return true;
	printf("heaviest stack of %s, in %s: %" PRIu64 " %s\n", total->event, total->program,
	       total->weight, total->unit);
	for (size_t i = 0; i < total->stack->depth; i++) {
		const struct ember_frame *frame = total->stack->frames[i];
		printf("  %s%s", frame->function, frame->is_inlined ? " (inlined)" : "");
		if (frame->source_file)
			printf(" at %s:%" PRId64, frame->source_file, frame->line);
		putchar('\n');
	}
	return false;
}

static struct ember_error *print(struct ember_reader *reader)
{
	char *verdict;
	ember_reader_verdict(reader, &verdict);
	puts(verdict);
	free(verdict);
	print_slowest(reader);

	uint64_t heaviest = 0;
	struct ember_error *error = ember_reader_each_stack(reader, find_heaviest, &heaviest);
	return error ? error : ember_reader_each_stack(reader, print_heaviest, &heaviest);
}

int main(int argc, char **argv)
{
	struct ember_selection selection = { .size = sizeof(selection),
					     .program = argc > 2 ? argv[2] : NULL,
					     .metric = argc > 3 ? argv[3] : NULL };
	struct ember_reader *reader = NULL;
	struct ember_error *error = ember_reader_open(argv[1], NULL, &reader);
	if (!error)
		error = ember_reader_select(reader, &selection);
	if (!error)
		error = print(reader);

	int status = error != NULL;
	if (error)
		fprintf(stderr, "%s\n", ember_error_message(error));
	ember_error_destroy(error);
	ember_reader_destroy(reader);
	return status;
}
