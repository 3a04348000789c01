/*
 * LLVM's "XRay Flight Data Recorder Trace Format" specifies the header and version 1 of FDR. Later
 * versions, and basic mode, are defined only by LLVM's reader, in llvm/lib/XRay.
 */
#include "client/formats/importing.h"
#include "client/formats/xray.h"
#include "symbolizer/cursor.h"

#include <inttypes.h>

#define HEADER_BYTES 32
#define BASIC_RECORD_BYTES 32
#define FUNCTION_RECORD_BYTES 8
#define METADATA_RECORD_BYTES 16
#define STEADY_CLOCK 3 /* the header's bits for a constant and a non-stop TSC */
#define MAX_BUFFERS 1000000
#define MAX_LIKELY_VERSION 31

enum log_mode {
	MODE_BASIC,
	MODE_FDR
};
enum basic_record {
	BASIC_FUNCTION,
	BASIC_ARGUMENT
};
enum action {
	ACTION_ENTER,
	ACTION_EXIT,
	ACTION_TAIL_EXIT,
	ACTION_ENTER_WITH_ARGUMENT
};

enum metadata {
	NEW_BUFFER,
	END_OF_BUFFER, /* version 1 only */
	NEW_CPU,
	TSC_WRAP,
	WALL_TIME,
	CUSTOM_EVENT,
	CALL_ARGUMENT,
	BUFFER_EXTENTS, /* since version 2 */
	TYPED_EVENT,
	PROCESS_ID, /* since version 3 */
};

struct reader {
	struct xray_log *log;
	const uint8_t *start;
	const uint8_t *record; /* the one being read, for messages */
	uint16_t version;
	uint64_t buffer_bytes; /* of every buffer, in version 1 */
};

/* A stretch of one thread's records. The recorder reuses buffers, so the file's are in no order. */
struct buffer {
	struct cursor records;
	uint64_t seconds;
	uint64_t ticks;
	uint32_t microseconds;
	uint32_t pid, tid;
	bool has_thread, has_ticks;
	bool cut; /* by the end of the file */
};

#define DAMAGED(error, format, ...) \
	IMPORT_FAIL(error, format "; the log is damaged, so record it again", ##__VA_ARGS__)

static bool accept_cut(struct reader *reader, const char *within, GError **error)
{
	reader->log->cut = true;
	return reader->log->keep_going ||
	       IMPORT_FAIL(error,
			   "the log ends within this %s; copy it again, or add --keep-going to "
			   "read what there is",
			   within);
}

static bool add_event(struct reader *reader, struct call_thread thread, unsigned int action,
		      struct call_event event, GError **error)
{
	if (action > ACTION_ENTER_WITH_ARGUMENT)
		return DAMAGED(error, "%u is no kind of entry or exit", action);
	event.kind = action == ACTION_EXIT || action == ACTION_TAIL_EXIT ? CALL_EXIT : CALL_ENTRY;
	return call_account_add(reader->log->account, &thread, &event, error);
}

static bool read_basic_record(struct reader *reader, struct cursor record, GError **error)
{
	uint16_t type = cursor_u16(&record);
	struct call_event event = {0};

	if (type == BASIC_ARGUMENT)
		return true;
	if (type != BASIC_FUNCTION)
		return DAMAGED(error, "%u is no type of record", type);
	cursor_u8(&record); /* the CPU */

	uint8_t action = cursor_u8(&record);

	event.function = cursor_u32(&record);
	event.ticks = cursor_u64(&record);

	uint32_t tid = cursor_u32(&record);
	uint32_t pid = reader->version >= 3 ? cursor_u32(&record) : 0;

	/* As in a file whose end was never written. */
	if (event.function == 0 && event.ticks == 0)
		return DAMAGED(error, "this record is blank");
	return add_event(reader, call_thread_of(pid, tid), action, event, error);
}

static bool read_basic(struct reader *reader, struct cursor file, GError **error)
{
	while (file.left > 0) {
		reader->record = file.next;
		if (file.left < BASIC_RECORD_BYTES)
			return accept_cut(reader, "record", error);
		if (!read_basic_record(reader, cursor_split(&file, BASIC_RECORD_BYTES), error))
			return false;
	}
	return true;
}

/* The size of an event's data is in its record. Since version 5 so is a step of the clock. */
static void skip_event(const struct reader *reader, struct buffer *buffer, struct cursor record)
{
	cursor_take(&buffer->records, cursor_u32(&record));
	if (reader->version >= 5)
		buffer->ticks += cursor_u32(&record);
}

static bool read_metadata(struct reader *reader, struct buffer *buffer, GError **error)
{
	struct cursor record = cursor_split(&buffer->records, METADATA_RECORD_BYTES);
	unsigned int kind = cursor_u8(&record) >> 1;

	if (record.failed)
		return true;
	if (kind == NEW_BUFFER && !buffer->has_thread) {
		buffer->tid = reader->version == 1 ? cursor_u16(&record) : cursor_u32(&record);
		buffer->has_thread = true;
	} else if (kind == END_OF_BUFFER && reader->version == 1) {
		buffer->records.left = 0;
	} else if (kind == NEW_CPU || kind == TSC_WRAP) {
		cursor_take(&record, kind == NEW_CPU ? sizeof(uint16_t) : 0);
		buffer->ticks = cursor_u64(&record);
		buffer->has_ticks = true;
	} else if (kind == WALL_TIME) {
		buffer->seconds = cursor_u64(&record);
		buffer->microseconds = cursor_u32(&record);
	} else if (kind == CUSTOM_EVENT || kind == TYPED_EVENT) {
		skip_event(reader, buffer, record);
	} else if (kind == PROCESS_ID) {
		buffer->pid = cursor_u32(&record);
	} else if (kind != CALL_ARGUMENT) {
		return DAMAGED(error, "a metadata record of kind %u does not belong here", kind);
	}
	return true;
}

/* From the lowest bit: 0, three of the action, 28 of the function, 32 of ticks since the last. */
static bool read_function(struct reader *reader, struct buffer *buffer, GError **error)
{
	uint64_t bits = cursor_uint(&buffer->records, FUNCTION_RECORD_BYTES);

	if (buffer->records.failed)
		return true;
	if (!buffer->has_thread || !buffer->has_ticks)
		return DAMAGED(error, "a call comes before its buffer's thread and time");
	if (bits == 0)
		return DAMAGED(error, "this record is blank");
	buffer->ticks += bits >> 32;
	return add_event(
		reader, call_thread_of(buffer->pid, buffer->tid), bits >> 1 & 7,
		(struct call_event){.function = (uint32_t)bits >> 4, .ticks = buffer->ticks},
		error);
}

/* With @preamble_only, stops once it knows when the buffer starts. */
static bool read_records(struct reader *reader, struct buffer *buffer, bool preamble_only,
			 GError **error)
{
	while (buffer->records.left > 0 && !(preamble_only && buffer->has_ticks)) {
		reader->record = buffer->records.next;
		if (!(*reader->record & 1 ? read_metadata : read_function)(reader, buffer, error))
			return false;
		if (buffer->records.failed && !buffer->cut)
			return DAMAGED(error, "this record runs past the end of its buffer");
	}
	return true;
}

static bool split_buffer(struct reader *reader, struct cursor *file, struct buffer *buffer,
			 GError **error)
{
	uint64_t size = reader->buffer_bytes;

	reader->record = file->next;
	if (reader->version > 1) {
		struct cursor extents = cursor_split(file, METADATA_RECORD_BYTES);

		if (*reader->record != (BUFFER_EXTENTS << 1 | 1))
			return DAMAGED(error, "a buffer should start here");
		cursor_u8(&extents);
		size = cursor_u64(&extents);
	} else if (size < METADATA_RECORD_BYTES) {
		return DAMAGED(error, "the header gives buffers of %" PRIu64 " bytes", size);
	}
	buffer->cut = file->failed || size > file->left;
	buffer->records = cursor_split(file, MIN(size, file->left));
	return !buffer->cut || accept_cut(reader, "buffer", error);
}

static int compare_buffers(const void *a, const void *b)
{
	const struct buffer *left = a, *right = b;

	if (left->seconds != right->seconds)
		return left->seconds < right->seconds ? -1 : 1;
	if (left->microseconds != right->microseconds)
		return left->microseconds < right->microseconds ? -1 : 1;
	return (left->ticks > right->ticks) - (left->ticks < right->ticks);
}

static bool read_fdr(struct reader *reader, struct cursor file, GError **error)
{
	g_autoptr(GArray) buffers = g_array_new(false, false, sizeof(struct buffer));

	while (file.left > 0) {
		struct buffer buffer = {0};

		if (!split_buffer(reader, &file, &buffer, error) ||
		    !read_records(reader, &buffer, true, error))
			return false;
		if (buffers->len == MAX_BUFFERS)
			return IMPORT_FAIL(error,
					   "there are more than %u buffers; record with a "
					   "larger buffer_size",
					   MAX_BUFFERS);
		g_array_append_val(buffers, buffer);
	}
	g_array_sort(buffers, compare_buffers);
	for (guint i = 0; i < buffers->len; i++) {
		if (!read_records(reader, &g_array_index(buffers, struct buffer, i), false, error))
			return false;
	}
	return true;
}

static bool read_log(struct reader *reader, struct cursor file, GError **error)
{
	struct cursor header = cursor_split(&file, HEADER_BYTES);

	reader->version = cursor_u16(&header);

	bool is_fdr = cursor_u16(&header) == MODE_FDR;
	unsigned int latest = is_fdr ? 5 : 3;

	reader->log->clock_varies = (cursor_u32(&header) & STEADY_CLOCK) != STEADY_CLOCK;
	reader->log->ticks_per_second = cursor_u64(&header);
	reader->buffer_bytes = cursor_u64(&header);
	if (header.failed)
		return IMPORT_FAIL(error, "the log ends within its header; copy it again");
	if (reader->version > latest)
		return IMPORT_FAIL(error,
				   "this is version %u of XRay's %s log, and profctl reads up to "
				   "%u; make YAML of it with llvm-xray convert",
				   reader->version, is_fdr ? "flight recorder" : "basic", latest);
	return is_fdr ? read_fdr(reader, file, error) : read_basic(reader, file, error);
}

bool xray_binary_recognise(GBytes *content)
{
	struct cursor file =
		cursor_over(g_bytes_get_data(content, NULL), g_bytes_get_size(content));
	uint16_t version = cursor_u16(&file);
	uint16_t mode = cursor_u16(&file);

	return !file.failed && version >= 1 && version <= MAX_LIKELY_VERSION && mode <= MODE_FDR;
}

bool xray_binary_read(GBytes *content, struct xray_log *log, GError **error)
{
	size_t size;
	const uint8_t *bytes = g_bytes_get_data(content, &size);
	struct reader reader = {.log = log, .start = bytes, .record = bytes};

	if (read_log(&reader, cursor_over(bytes, size), error))
		return true;
	g_prefix_error(error, "byte %td: ", reader.record - reader.start);
	return false;
}
