#include "daemon/capture/kernel/record.h"

#define REPLACEMENT_CHARACTER 0xfffd

const struct segment *record_next_segment(const struct record *record,
					  const struct segment *segment)
{
	const uint8_t *end = (const uint8_t *)record->status + record->size;
	const uint8_t *at = segment ? segment->data + ((segment->size + 7) & ~7U)
				    : (const uint8_t *)(record->status + 1);
	const struct segment *next = (const void *)at;

	if (end - at < (ptrdiff_t)sizeof(*next) || next->size > end - next->data)
		return NULL;
	return next;
}

static bool segment_is_python(const struct segment *segment)
{
	return segment->type >= SEGMENT_PYTHON_CODE && segment->type <= SEGMENT_PYTHON_END;
}

void record_parse(struct record *record, const struct thread_status *status, size_t size)
{
	const struct segment *segment = NULL;

	*record = (struct record){.status = status, .size = size};
	while ((segment = record_next_segment(record, segment))) {
		if (segment->type == SEGMENT_WEIGHT)
			record->weight_ns = segment->value;
		else if (segment->type == SEGMENT_KERNEL_STACK)
			record->kernel_stack = segment;
		else if (segment->type == SEGMENT_USER_STACK)
			record->user_stack = segment;
		else if (segment->type == SEGMENT_TITLE)
			record->title = segment;
		else if (segment->type == SEGMENT_THREAD_NAME)
			record->thread_name = segment;
		else if (segment->type == SEGMENT_DESCRIPTOR)
			record->descriptor = segment;
		else if (segment->type == SEGMENT_WAIT)
			record->wait = (const struct wait_context *)segment->data;
		else if (segment->type == SEGMENT_GO)
			record->go = (const struct go_context *)segment->data;
		else if (segment->type == SEGMENT_HELD)
			record->held_owner_addr = segment->value;
		else if (segment->type == SEGMENT_USER_CONTEXT)
			record->context = (const struct user_context *)segment->data;
		else if (segment_is_python(segment) && !record->python)
			record->python = segment;
		else if (segment->type == SEGMENT_MEMORY && !record->memory)
			record->memory = segment;
	}
}

static bool segment_holds(const struct segment *segment, uint64_t runtime_addr)
{
	return segment && segment->type == SEGMENT_MEMORY && segment->size >= sizeof(uint64_t) &&
	       runtime_addr - segment->value <= segment->size - sizeof(uint64_t);
}

static const struct segment *record_find_memory(const struct record *record, uint64_t runtime_addr)
{
	/* Unwinding climbs the stack, so the word is nearly always in the next page. */
	const struct segment *segment =
		record->last_read ? record_next_segment(record, record->last_read) : NULL;

	if (!segment_holds(segment, runtime_addr))
		segment = record->memory;
	while (segment && !segment_holds(segment, runtime_addr))
		segment = record_next_segment(record, segment);
	return segment;
}

bool record_read_word(void *data, uint64_t runtime_addr, uint64_t *word)
{
	struct record *record = data;
	const struct segment *segment = record->last_read;

	if (G_UNLIKELY(!segment_holds(segment, runtime_addr))) {
		segment = record_find_memory(record, runtime_addr);
		if (!segment)
			return false;
		record->last_read = segment;
	}
	memcpy(word, segment->data + (runtime_addr - segment->value), sizeof(*word));
	return true;
}

text_t *record_title(const struct record *record, struct texts *texts)
{
	const struct segment *title = record->title;
	char text[PAGE_BYTES + 1];

	if (!title)
		return NULL;

	size_t size = MIN(title->size, PAGE_BYTES), length = MIN(title->value, size);

	memcpy(text, title->data, size);
	/* Only a title that overwrote the arguments' last NUL goes on into the environment. */
	if (length > 0 && text[length - 1] != '\0')
		length += strnlen(text + length, size - length);
	while (length > 0 && (text[length - 1] == '\0' || text[length - 1] == ' '))
		length--;
	for (size_t i = 0; i < length; i++)
		if (text[i] == '\0')
			text[i] = ' ';
	text[length] = '\0';
	return text_intern(texts, text);
}

text_t *record_thread_name(const struct record *record, struct texts *texts)
{
	const struct segment *name = record->thread_name;

	if (!name || !name->value || name->value > sizeof(gunichar))
		return NULL;

	g_autoptr(GString) text = g_string_new(NULL);

	for (size_t at = 0; at + name->value <= name->size; at += name->value) {
		gunichar character = 0;

		memcpy(&character, name->data + at, name->value);
		g_string_append_unichar(text, character && g_unichar_validate(character)
						      ? character
						      : REPLACEMENT_CHARACTER);
	}
	return text_intern(texts, text->str);
}

char *name_list_join(const struct name_list *list)
{
	GString *path = g_string_new(NULL);
	size_t size = MIN(list->size, sizeof(list->names));

	for (size_t at = 0, length; at < size; at += length + 1) {
		length = strnlen(list->names + at, size - at);
		g_string_prepend_len(path, list->names + at, length);
		g_string_prepend_c(path, '/');
	}
	if (!list->complete || !path->len)
		g_string_prepend(path, list->complete ? "/" : "...");
	return g_string_free(path, false);
}
