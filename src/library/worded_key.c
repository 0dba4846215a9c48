#include "library/worded_key.h"

#include <inttypes.h>

#include "base/json.h"
#include "base/memory.h"
#include "base/text.h"
#include "base/text_pool.h"
#include "bpf/totals.h"

struct key_writer {
	FILE *out;
	bool as_text, has_parts;
};

static void begin_part(struct key_writer *writer)
{
	if (writer->has_parts)
		fputc(writer->as_text ? ' ' : ',', writer->out);
	writer->has_parts = true;
}

static void write_number(struct key_writer *writer, const char *word, int number)
{
	begin_part(writer);
	fprintf(writer->out, writer->as_text ? "%s=%d" : "\"%s\":%d", word, number);
}

static void write_name(struct key_writer *writer, const char *word, const char *name)
{
	begin_part(writer);
	if (writer->as_text) {
		OWNED(free) char *quoted = text_c_string(name, strlen(name));
		fprintf(writer->out, "%s=%s", word, quoted);
	} else {
		fprintf(writer->out, "\"%s\":", word);
		json_write_text(name, writer->out);
	}
}

static char *write_text(const struct call *call, const struct ember_call *named, unsigned parts,
			bool as_text)
{
	// The name that the kernel counted by may be newer than the last one that it reported.
	char comm[TASK_NAME_SIZE + 1] = { 0 };
	memcpy(comm, call->label ? call->label->comm : call->thread->name, TASK_NAME_SIZE);

	char *text;
	size_t size;
	struct key_writer writer = { memory_stream(&text, &size), as_text, false };
	fputs(as_text ? "" : "{", writer.out);
	// Text has the probe's name in front anyway.
	if ((parts & KEY_PROBE) && !as_text)
		write_name(&writer, "probe", named->probe);
	if (parts & KEY_PID)
		write_number(&writer, "pid", named->task->pid);
	if (parts & KEY_TID)
		write_number(&writer, "tid", named->task->tid);
	if (parts & KEY_PROGRAM)
		write_name(&writer, "program", named->task->program);
	if (parts & KEY_COMM)
		write_name(&writer, "comm", comm);
	// As JSON, the values end the object too.
	const char *values = as_text ? named->values : named->values + strlen("{");
	if (call->probe->items.count)
		begin_part(&writer);
	fputs(values, writer.out);
	fclose(writer.out);
	return text;
}

// Two places in one function are the same frame. Without a symbol, the function is not known.
static void write_frames(const struct ember_stack *stack, FILE *out)
{
	for (size_t i = 0; i < stack->depth; i++) {
		const struct ember_frame *frame = stack->frames[i];
		uint64_t place = frame->path ? frame->file_offset : frame->address;
		fprintf(out, "\n%zu %s %d %" PRIx64, strlen(frame->function), frame->function,
			frame->kind == EMBER_FRAME_KERNEL, frame->is_named ? 0 : place);
	}
	fprintf(out, "\n%s", stack->outcome);
}

struct worded_key worded_key_of(const struct call *call, const struct ember_call *named,
				unsigned parts, bool as_text)
{
	struct worded_key key = { .text = write_text(call, named, parts, as_text),
				  .cut_keys =
					  named->cut_keys ? string_copy(named->cut_keys) : NULL };
	size_t size;
	FILE *out = memory_stream(&key.identity, &size);
	fprintf(out, "%s\n%s\n%s", named->probe, key.text, key.cut_keys ?: "");
	if (named->stack)
		write_frames(named->stack, out);
	fclose(out);
	return key;
}

void worded_key_deinit(struct worded_key *key)
{
	free(key->text);
	free(key->cut_keys);
	free(key->identity);
	array_free(&key->frames);
	array_free(&key->frame_pointers);
	text_pool_destroy(key->names);
}

void worded_key_keep_stack(struct worded_key *key, const struct ember_stack *stack)
{
	if (!stack)
		return;
	for (size_t i = 0; i < stack->depth; i++) {
		struct ember_frame frame = *stack->frames[i];
		const char **texts[] = { &frame.function, &frame.object, &frame.path,
					 &frame.build_id, &frame.source_file };
		for (size_t j = 0; j < COUNT_OF(texts); j++)
			*texts[j] = *texts[j] ? text_pool_add(&key->names, *texts[j]) : NULL;
		array_push(&key->frames, frame);
	}
	array_each(frame, key->frames)
		array_push(&key->frame_pointers, frame);
	key->stack =
		(struct ember_stack){ key->frame_pointers.items, stack->depth, stack->outcome };
}
