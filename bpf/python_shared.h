/* What the BPF programs and the daemon share about CPython. */
#pragma once

#include <linux/types.h>

/* Where one version keeps what is read. Each is named for its structure, then its field. */
struct python_offsets {
	__u16 runtime_interpreters;
	__u16 runtime_thread_key; /* the Py_tss_t under which each thread keeps its state */
	__u16 interpreter_next;
	__u16 interpreter_threads;
	__u16 thread_next;
	__u16 thread_interpreter;
	__u16 thread_id;
	__u16 thread_frame; /* with has_cframes the _PyCFrame, else the frame itself */
	__u16 cframe_frame;
	__u16 cframe_previous;
	__u16 frame_code;
	__u16 frame_previous;
	__u16 frame_instruction;
	__u16 frame_entry; /* is_entry; or, with has_entry_frames, owner */
	__u16 code_first_line;
	__u16 code_file;
	__u16 code_name;
	__u16 code_line_table;
	__u16 code_instructions;
	__u16 ascii_data;
	__u16 unicode_data;
	__u16 runtime_gil; /* 0 where each interpreter points to its GIL */
	__u16 interpreter_gil;
	__u16 thread_native_id;
	__u16 thread_chunk; /* datastack_chunk, which datastack_top follows */
	__u16 type_shared_keys;
	__u8 values_first;
	__u8 has_values_pointer; /* before an object, beside that to its dict */
	__u8 has_cframes;
	__u8 has_entry_frames; /* each call of the evaluator links a frame from its own C frame */
};

/* An interpreter in a process; or in a program, with addresses counted from its text. */
struct python_process {
	__u64 runtime_addr; /* of _PyRuntime */
	__u64 code_type_addr;
	struct python_offsets offsets;
};

#define PYTHON_MAX_FRAMES 1024
#define PYTHON_MAX_CODES 32768
#define PYTHON_NAME_BYTES 512
#define PYTHON_FILE_BYTES 1024
#define PYTHON_LINE_TABLE_BYTES (16 << 10)

/* Followed by the name, the file and the line table, each padded to a multiple of 8. */
struct python_code {
	__u32 first_line;
	__u16 name_size;
	__u16 file_size;
	__u32 line_table_size;
	__u16 name_width; /* bytes in a character */
	__u16 file_width;
};

enum python_end {
	PYTHON_END_WHOLE,
	PYTHON_END_TOO_DEEP,
	PYTHON_END_BROKEN,
};

/* The search for an attribute of an object. */
struct python_attribute {
	__u64 key_addr; /* in the first entry */
	__u64 stride;
	__u64 value_addr; /* the first; 0 where each follows its key */
	__u64 found_addr;
	__u64 str_type;
};

#define PYTHON_OBJECT_BYTES 256
#define PYTHON_RECENT_CODES 64

/* The state of one walk. In a map, it is of unknown value to the verifier, which keeps that fast.
 */
struct python_walk {
	struct python_process process;
	__u64 time_ns;
	__u64 thread_id;   /* pthread_self() */
	__u64 thread_addr; /* the PyThreadState; 0 if the thread has none */
	__u64 interpreter_addr;
	__u64 candidate_addr;
	__u64 cframe_addr;
	__u64 frame_addr;
	__u64 code_id;
	__u64 code_end; /* in the record */
	__u64 code_bytes;
	__u64 end;
	struct python_attribute attribute;
	__u8 frame[PYTHON_OBJECT_BYTES];
	__u8 code[PYTHON_OBJECT_BYTES];
	struct {
		__u64 time_ns;
		__u64 addr;
		__u64 id;
	} recent[PYTHON_RECENT_CODES];
};
